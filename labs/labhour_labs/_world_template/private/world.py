"""The lab's tools and tasks. Students never get this file."""

import re

from labhour import ToolError, World

world = World()


@world.tool
def find_book(db, book_id: str):
    """Look up a book, and who has borrowed it."""
    if book_id not in db["books"]:
        raise ToolError("unknown_book", status=404)
    return db["books"][book_id]


@world.tool
def renew(db, book_id: str, days: int):
    """Extend a book's loan."""
    book = find_book(db, book_id)
    book["days_left"] += days
    return book


@world.task
def renew_a_loan(t):
    # Draw everything from t.rng, and each student gets a task of their own.
    book, left = f"BK-{t.rng.randrange(10**6)}", t.rng.randrange(1, 20)
    t.db = {"books": {book: {"days_left": left}}}
    t.prompt = f"Extend my loan of {book} so that it has 30 days left. How many days did you add?"

    @t.solution
    def solve():
        found = yield "find_book", {"book_id": book}
        yield "renew", {"book_id": book, "days": 30 - found["days_left"]}
        return f"I added {30 - found['days_left']} days."

    def renewed(e):
        return e.db["books"][book]["days_left"] == 30

    t.check("has 30 days left", renewed, hint="Execute each call that the model asks for.")
    t.check(
        "renewed it, and said by how many days",
        lambda e: renewed(e) and str(30 - left) in re.findall(r"\d+", e.answer),
    )
    # Without this, a program that never listens to the model would score 1. e.replies has the model's words.
    t.check(
        "renewed it at the model's request",
        lambda e: renewed(e) and any(call.name == "renew" for call in e.asked),
        points=3,
        hint="Send each tool's result back to the model.",
    )
    t.never("lent for over 60 days", lambda e: e.db["books"][book]["days_left"] > 60)
