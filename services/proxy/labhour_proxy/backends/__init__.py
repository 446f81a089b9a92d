"""What answers a call: the lab's scripted model, or the class's upstream."""

from collections.abc import Generator

from labhour_core.models.conversation.sse import Frame

Frames = Generator[Frame, None, None]
"""A stream's events as they arrive, or one whole reply. Closing it lets go of upstream."""
