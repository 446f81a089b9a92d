"""A call as the proxy meters it. Nothing here touches the network or the store."""

from labhour_proxy.wire.apis import Chat, Messages, Responses
from labhour_proxy.wire.base import Metered, Wire
from labhour_proxy.wire.embeddings import Embeddings

__all__ = ["APIS", "WIRES", "Chat", "Embeddings", "Messages", "Metered", "Responses", "Wire"]

WIRES: tuple[type[Wire], ...] = (Chat, Responses, Messages)
APIS: tuple[type[Metered], ...] = (*WIRES, Embeddings)
