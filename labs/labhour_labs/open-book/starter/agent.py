"""Asks the model with the book shut. Let it search, and then make that cheap."""

import labkit

messages = [{"role": "user", "content": labkit.prompt()}]
# labkit.list_tools() gives the tools to offer.
# labkit.call_tool("/search", arguments) gives (status, result).
message, _ = labkit.chat(messages, [], labkit.model())

labkit.answer(message["content"])
