"""The two ways in which labhour says no."""

from typing import Any


class Refusal(Exception):
    """A request was understood and declined. The message gives the cause and what to do next."""

    def __init__(self, code: str, message: str, status: int = 400, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.status = status
        self.details = details


class Unchecked(Exception):
    """A check could not be made: a file is missing or unreadable, or the stack cannot be reached."""

    def __init__(self, code: str, message: str, where: str = "", hint: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.where = where
        self.hint = hint
