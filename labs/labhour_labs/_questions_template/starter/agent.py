"""Asks the model once, and passes on whatever it says. Do better."""

import labkit

INSTRUCTIONS = "Answer the question. Give the answer alone, with no sentence round it."

messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": labkit.prompt()}]
message, _ = labkit.chat(messages, [], labkit.model())
labkit.answer(message["content"])
