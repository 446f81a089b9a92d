"""One task for each row of the two files. Students never get them, or this one."""

from labhour import World

world = World()


@world.tasks("dev.csv")
@world.tasks("test.csv", hidden=True)
def question(t, row):
    t.prompt = row["question"]
    t.check(
        "gave the right answer",
        lambda e: e.answered(row["answer"]),
        hint="Give the answer alone, with no sentence round it.",
    )
