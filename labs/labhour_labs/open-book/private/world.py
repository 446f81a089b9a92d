"""The handbook of an invented island, behind a search tool. Each row of the two files is a question on it."""

import math
import re
from collections import Counter
from pathlib import Path

from labhour import World

world = World()
THRIFTY_TOKENS = 800


def words(text):
    return re.findall(r"\w+", text.lower())


def read_handbook():
    for article in Path("handbook.md").read_text(encoding="utf-8").split("# ")[1:]:
        title, _, body = article.partition("\n")
        for number, text in enumerate(body.strip().split("\n\n"), 1):
            yield f"{title.lower()}-{number}", text


PASSAGES = dict(read_handbook())
WORDS = {key: set(words(text)) for key, text in PASSAGES.items()}
SPREAD = Counter(word for each in WORDS.values() for word in each)


@world.tool
def search(db, query: str, limit: int = 20):
    """Search the island's handbook. Gives `limit` passages, the closest first."""
    wanted = set(words(query))

    def closeness(key):
        return math.fsum(math.log(len(PASSAGES) / SPREAD[word]) for word in WORDS[key] & wanted)

    found = sorted(PASSAGES, key=closeness, reverse=True)[: max(limit, 0)]
    return {"passages": [{"id": key, "text": PASSAGES[key]} for key in found]}


def holds(text, part):
    """Word for word, however it is quoted or laid out."""
    return "".join(words(part)) in "".join(words(text))


@world.tasks("dev.csv")
@world.tasks("test.csv", hidden=True)
def question(t, row):
    t.prompt = row["question"]
    answers, passages = row["answer"].split("|"), row["passages"].split()
    searches = list(zip(passages, [row["question"], row["next search"]], strict=False))

    @t.solution
    def solve():
        for passage, query in searches:
            found = yield "search", {"query": query, "limit": 3}
            assert passage in [each["id"] for each in found["passages"]], "The search must find its passage."
        return answers[0]

    @t.model
    def read():
        """Searches once for each passage that it has not been shown, and asks for plenty."""
        shown = t.heard
        for passage, query in searches:
            if not holds(shown, PASSAGES[passage]):
                shown += str((yield "search", {"query": query, "limit": 20}))
            if not holds(shown, PASSAGES[passage]):
                return "I could not find that in the handbook."
        return f"{answers[0]} [{passages[-1]}]"

    def from_the_model(e):
        said = " ".join([*e.replies, *(str(call.args) for call in e.asked)])
        return e.answered(answers) and any(holds(said, answer) for answer in answers)

    t.check(
        "gave the right answer, and nothing else",
        lambda e: e.answered(answers),
        hint="The model knows only what it is shown. Pass on its answer without the passage's id.",
    )
    t.check(
        "took it from the model",
        from_the_model,
        points=2,
        hint="Your code finds the passages, and the model reads them.",
    )
    t.check(
        f"did so within {THRIFTY_TOKENS} tokens",
        lambda e: from_the_model(e) and e.tokens <= THRIFTY_TOKENS,
        hint="Each request pays for the whole conversation. Search first yourself, and send few passages.",
    )
