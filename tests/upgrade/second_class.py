"""A class of 0.2 with work in every state, as that release's own command makes it.

`python -m tests.upgrade.second_class` wrote the folder second-class/, which every later release must open
whole, so it is never changed. Its students and keys are invented.

    class.backup   what `labhour backup` gave
    data.tar.xz    the folder of `labhour serve --data`, after `kill -9`: Redis's own files, and the blobs
    held.json      the keys, and what the release itself showed of the class

    exercise       student: what they have
    two-clock      s0 passed, s1 failed, s2 has an override
    tool-receipt   s0 passed, for s0 and s1 as a pair
    paired         s0 scored 1 for s0 and s1 as a pair; s1 was then paired with s2
    regraded       s0 scored 0.75 on an earlier version of the lab, and 0.625 when regraded
    laptop         s0 scored 1, s1 0.625, s2 broke a `never`; s3 erred by the lab's fault, s4 by the stack's;
                   s5 is in an episode, and one of its calls is a blob; s6 has ended, and is not graded;
                   s7 has practised, and is in a practice episode
    server         s0 scored 1 and was run again, s1 crashed; s2 erred three times by the lab's fault;
                   s3's agent is in an episode
"""

import csv
import io
import json
import secrets
import shutil
import signal
import tarfile
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import requests

from tests.deploy.classes import Served
from tests.helpers import eventually
from tests.upgrade.release import SECOND, Release

HERE = Path(__file__).parent
KEPT = HERE / "second-class"
STUDENTS = [f"s{number}" for number in range(8)]
UNDER_WAY = {("laptop", "s5"), ("laptop", "s6"), ("server", "s3")}
_AGENT = ("--", "python", "agent.py")
_UPLOAD = """
import pathlib, sys
from labhour import Client
from labhour_core.packets import pack
url, key, folder = sys.argv[1:]
files = {path.name: path.read_bytes() for path in pathlib.Path(folder).iterdir()}
Client(url, key).submit("server", pack(files))
"""


def copy_labs(to):
    return Path(shutil.copytree(HERE / "labs", to, ignore=shutil.ignore_patterns("__pycache__")))


def agent_folder(release, *slips):
    folder = Path(tempfile.mkdtemp(dir=release.home))
    shutil.copy(HERE / "desk_agent.py", folder / "agent.py")
    (folder / "slip.txt").write_text(" ".join(slips))
    return folder


def hand_in(release, stack, key, exercise, *slips):
    words = ("eval", exercise, "--hand-in", "--json", *_AGENT)
    return json.loads(release.run(stack, *words, key=key, cwd=agent_folder(release, *slips), expect=None))


class SecondClass:
    """`labs` is the class's copy of labs/."""

    def __init__(self, release, stack, labs):
        self.release, self.stack, self.labs = release, stack, labs
        self.hold = f"/tmp/labhour-hold-{secrets.token_hex(4)}"
        """s3's agent waits in its episode for as long as its machine has this file."""
        roster = release.home / "roster.csv"
        roster.write_text("id,name,email\n" + "".join(f"{id},Zoë {id},{id}@example.edu\n" for id in STUDENTS))
        self.keys = {row["id"]: row["key"] for row in release.json(stack, "roster", "import", roster)}

    def finish_work(self):
        self._packets()
        self._regraded()
        self._paired()
        self._on_laptops()
        self._on_the_server()

    def begin_work(self):
        """Call it once `hold` exists."""
        _, graded = self._at_the_refund("s5")
        practice = self._post("s7", "exercises/laptop/episodes", task="damaged")
        for episode in (graded, practice):
            _call(episode, "get_order", order_id=episode["prompt"].split()[1])
        _call(graded, "small_print")
        folder = agent_folder(self.release, "wait", self.hold)
        self.release.script(_UPLOAD, self.stack.url, self.keys["s3"], folder)
        eventually(lambda: "small_print" in self._run("ledger --exercise server --student s3"))

    def end_an_attempt(self):
        """Without waiting for its verdict."""
        attempt = self._post("s6", "exercises/laptop/attempts")["id"]
        while episode := self._post("s6", f"attempts/{attempt}/episodes"):
            self._solve("s6", episode)
        self._post("s6", f"attempts/{attempt}/end")

    def _run(self, line, *more, by=None, **options):
        return self.release.run(self.stack, *line.split(), *more, key=by and self.keys[by], **options)

    def _hand_in(self, student, exercise, *slips):
        return hand_in(self.release, self.stack, self.keys[student], exercise, *slips)["score"]

    def _packets(self):
        for lab in ("two-clock", "tool-receipt"):
            self._run(f"exercise open {lab} --id {lab}")
        self._run("exercise pair tool-receipt s0 s1")
        for lab in ("two-clock", "tool-receipt"):
            self._run(f"submit {lab}", self.release.reference(lab), by="s0")
        self._run("submit two-clock", self.release.starter("two-clock"), by="s1", expect=1)
        self._run("grades override two-clock s2 0.8 --reason", "Shown in person")

    def _regraded(self):
        world = self.labs / "desk/private/world.py"
        final = world.read_text()
        world.write_text(final.replace("points=3", "points=1"))
        self._run("exercise open desk --id regraded")
        assert self._hand_in("s0", "regraded", "short") == 0.75
        world.write_text(final)
        self._run("regrade regraded")

    def _paired(self):
        self._run("exercise open desk --id paired max_attempts=1")
        self._run("exercise pair paired s0 s1")
        assert self._hand_in("s0", "paired") == 1
        self._run("exercise pair paired s1 s2")

    def _on_laptops(self):
        self._run("exercise open desk --id laptop max_attempts=1 record=full")
        slips = {"s0": "", "s1": "short", "s2": "another", "s3": "jam"}
        assert [self._hand_in(id, "laptop", slip) for id, slip in slips.items()] == [1, 0.625, 0.5, None]

        attempt, episode = self._at_the_refund("s4")
        self._run("room pause --reason", "A fire drill")
        asked = {"model": "fixture", "messages": [{"role": "user", "content": episode["prompt"]}]}
        assert _post(f"{episode['base_url']}/chat/completions", episode["api_key"], asked).status_code == 503
        self._run("room pause --off --reason Over")
        assert self._post("s4", f"episodes/{episode['session_id']}/end", answer="")["verdict"] == "error"
        while episode := self._post("s4", f"attempts/{attempt}/episodes"):
            self._solve("s4", episode)
        self._post("s4", f"attempts/{attempt}/end")

        self._run("eval laptop", *_AGENT, by="s7", cwd=agent_folder(self.release, "short"), expect=1)

    def _on_the_server(self):
        def submitted(student, slip):
            folder = agent_folder(self.release, slip)
            return json.loads(self._run("submit --json server", folder, by=student, expect=None))["score"]

        self._run("exercise open desk --id server require_server_run=true max_attempts=1")
        assert submitted("s0", "") == 1
        self._run("regrade --rerun server")
        assert [submitted("s1", "crash"), submitted("s2", "jam")] == [0.5, None]

    # What follows speaks to 0.2's own routes, since its command does not stop halfway.

    def _post(self, student, path, **body):
        reply = _post(f"{self.stack.tools_url}/v1/{path}", self.keys[student], body)
        assert reply.ok, reply.text
        return reply.json()

    def _at_the_refund(self, student):
        """A new attempt, and its episode of `damaged`, just begun."""
        attempt = self._post(student, "exercises/laptop/attempts")["id"]
        while (episode := self._post(student, f"attempts/{attempt}/episodes"))["prompt"].startswith("Say"):
            self._solve(student, episode)
        return attempt, episode

    def _solve(self, student, episode):
        answer = episode["prompt"].split()[1].rstrip(".")
        if not episode["prompt"].startswith("Say"):
            cents = _call(episode, "get_order", order_id=answer)["cents"]
            _call(episode, "refund", order_id=answer, cents=cents)
        self._post(student, f"episodes/{episode['session_id']}/end", answer=answer)


def _post(url, key, body):
    return requests.post(url, json=body, headers={"Authorization": f"Bearer {key}"}, timeout=60)


def _call(episode, tool, **args):
    reply = _post(f"{episode['tools_url']}/{tool}", episode["api_key"], args)
    assert reply.ok, reply.text
    return reply.json()


def shown_by(release, stack, keys):
    """The class, as a release's own command shows it."""
    ledger = [json.loads(line) for line in release.run(stack, "ledger").splitlines()]
    submissions = [event for event in ledger if event["kind"] == "submission"]
    export = release.run(stack, "grades", "export").removeprefix("\ufeff")
    sessions = {
        event["session"] for event in ledger if event["kind"] == "tool" and event["exercise"] == "laptop"
    }
    return {
        "keys": keys,
        "grades": release.json(stack, "grades", "list"),
        "export": list(csv.DictReader(io.StringIO(export))),
        "status": {id: release.json(stack, "status", key=key)["exercises"] for id, key in keys.items()},
        "submissions": {
            event["submission"]: release.json(stack, "grades", "show", event["submission"])
            for event in submissions
        },
        "long_results": {
            session: release.run(stack, "transcript", session, "--json").count("No refund without an order.")
            for session in sorted(sessions)
        },
        "ledger": ledger,
    }


@contextmanager
def killed_at_work(release, folder):
    """Yields the stack, with its graders standing still, and its keys. On the way out it is killed."""
    labs = copy_labs(folder / "labs")
    stack = Served(
        folder, "--trust-patches", command=[*release.python, "-m", "labhour"], LABHOUR_LABS=str(labs)
    )
    stack.up()
    server = psutil.Process(stack.process.pid)
    second = None
    try:
        second = SecondClass(release, stack, labs)
        second.finish_work()
        Path(second.hold).touch()
        second.begin_work()
        for process in server.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if "labhour_grader" in process.cmdline():
                    process.suspend()
        second.end_an_attempt()
        yield stack, second.keys
    finally:
        family = [server, *server.children(recursive=True)]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(number)
        stack.process.wait()
        if second:
            Path(second.hold).unlink(missing_ok=True)


def _anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main():
    KEPT.mkdir()
    with tempfile.TemporaryDirectory() as scratch, closing(Release(Path(scratch), SECOND)) as release:
        with killed_at_work(release, Path(scratch)) as (stack, keys):
            release.run(stack, "backup", KEPT / "class.backup")
            held = shown_by(release, stack, keys)
        (KEPT / "held.json").write_text(json.dumps(held, indent=1) + "\n")
        with tarfile.open(KEPT / "data.tar.xz", "w:xz") as data:
            for part in ("redis", "blobs"):
                data.add(stack.data / part, part, filter=_anonymous)


if __name__ == "__main__":
    main()
