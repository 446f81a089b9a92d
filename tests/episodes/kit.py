"""A world with faults planted in it, and a student who calls the tool server's routes by hand."""

import re

from tests.worlds.kit import SHOP

TRAPS = '''
@world.tool
def tally(db):
    """Add one, slowly enough for two at once to lose one."""
    import time
    seen = db.get("count", 0)
    time.sleep(0.002)
    db["count"] = seen + 1
    return db["count"]

@world.tool
def note(db, word: str):
    db.setdefault("words", []).append(word)
    return db["words"]

@world.tool
def crash(db):
    raise RuntimeError("the private reason")

@world.tool
def spin(db):
    while True:
        pass

@world.tool
def dump(db, size: int):
    return "x" * size
'''
SECOND_TASK = """
@world.task
def greet(t):
    word = f"w{t.rng.randrange(10**9)}"
    t.db = {}
    t.prompt = f"Say {word}."

    @t.solution
    def solve():
        return word
        yield

    t.check("said it", lambda e: e.answer == word, hint="Say only the word.")
"""
DESK = (SHOP, TRAPS, SECOND_TASK)


class Run:
    """One episode."""

    def __init__(self, student, begun):
        self.student, self.id, self.prompt = student, begun["session_id"], begun["prompt"]
        self.api_key = begun["api_key"]

    def call(self, tool, **args):
        return self.student.post(f"/s/{self.id}/{tool}", args, key="")

    def solve(self, look=True):
        """Do the task, and return the answer."""
        if word := re.fullmatch(r"Say (\w+)\.", self.prompt):
            return word[1]
        order = self.prompt.split()[1]
        cents = self.call("get_order", order_id=order)[1]["cents"]
        assert self.call("refund", order_id=order, cents=cents if look else 1)[0] == 200
        return str(cents)

    def end(self, answer="", **more):
        status, graded = self.student.post(f"/v1/episodes/{self.id}/end", {"answer": answer, **more})
        assert status == 200, graded
        return graded


class Student:
    """`send` takes a path, a JSON body and a key, and gives the status and the JSON of the reply."""

    def __init__(self, send, student_id, key, exercise):
        self._send, self.id, self.key, self.exercise = send, student_id, key, exercise

    def post(self, path, body=None, key=None):
        return self._send(path, body or {}, self.key if key is None else key)

    def practise(self, task="damaged", **more):
        status, begun = self.post(f"/v1/exercises/{self.exercise}/episodes", {"task": task, **more})
        assert status == 200, begun
        return Run(self, begun)

    def hand_in(self, **body):
        """The attempt, or the refusal."""
        return self.post(f"/v1/exercises/{self.exercise}/attempts", body)[1]

    def episodes(self, attempt):
        while begun := self.post(f"/v1/attempts/{attempt['id']}/episodes")[1]:
            yield Run(self, begun)

    def end(self, attempt):
        assert self.post(f"/v1/attempts/{attempt['id']}/end")[0] == 200
