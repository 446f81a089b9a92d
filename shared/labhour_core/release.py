"""Which release this is, and which releases' commands can use its classes."""

VERSION = "0.3.0"
OLDEST_COMMAND = (0, 3, 0)
"""A command ignores the keys that it does not know. Raise this when an earlier one would go wrong by that."""
