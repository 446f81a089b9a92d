"""The error that an author is shown in plain words."""


class Mistake(Exception):
    """A world breaks one of the rules for worlds."""
