"""The model APIs, one file each. Nothing here touches the network or the store."""

from labhour_proxy.wire.base import Metered, Wire
from labhour_proxy.wire.chat import Chat
from labhour_proxy.wire.embeddings import Embeddings
from labhour_proxy.wire.messages import Messages
from labhour_proxy.wire.responses import Responses

__all__ = ["APIS", "WIRES", "Chat", "Embeddings", "Messages", "Metered", "Responses", "Wire"]

WIRES: tuple[type[Wire], ...] = (Chat, Responses, Messages)
APIS: tuple[type[Metered], ...] = (*WIRES, Embeddings)
