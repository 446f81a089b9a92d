"""The supervisor and its socket, in trusted mode. test_containers.py has the isolation."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from labhour_core.labs.catalog import Lab
from labhour_grader.code import TakesLong, check_patch
from labhour_grader.sandbox import Sandbox
from labhour_sandbox import meter, protocol
from labhour_sandbox.seats import Seats
from tests.helpers import eventually
from tests.sandbox.patches import FOLDER, REFERENCE, diff_to, right_after

UNAVAILABLE = ("error", ["sandbox_unavailable"])


def check(diff, path):
    verdict = check_patch(Lab.load(FOLDER), {"run/diff.patch": diff.encode()}, Sandbox(path))
    return verdict.verdict, verdict.reasons


def test_with_no_sandbox_the_verdict_is_an_error(tmp_path):
    for path in (None, tmp_path / "none.sock"):
        assert check(REFERENCE, path) == UNAVAILABLE
        assert not Sandbox(path).is_up()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_supervisor_stopped_during_a_job_gives_an_error_and_can_start_again(own_trusted, tmp_path, stop):
    running = tmp_path / "running"
    slow = diff_to(right_after(f"import time\nopen({str(running)!r}, 'w').close()\ntime.sleep(4)"))
    with ThreadPoolExecutor() as pool:
        verdict = pool.submit(check, slow, own_trusted.socket)
        eventually(running.exists)
        own_trusted.process.send_signal(stop)
        assert verdict.result() == UNAVAILABLE
    own_trusted.process.wait()
    assert subprocess.run([*own_trusted.command, "--health"], capture_output=True).returncode == 1
    own_trusted.start()
    assert subprocess.run([*own_trusted.command, "--health"]).returncode == 0
    assert check(REFERENCE, own_trusted.socket) == ("pass", [])


def test_a_job_whose_files_cannot_be_written_is_told_apart_from_one_that_failed(trusted):
    job = protocol.Job({"a": b"", "a/b": b""}, {"tests": []}, seconds=5)
    with pytest.raises(protocol.Unavailable, match="could not start"):
        protocol.run(trusted.socket, job)


def test_a_job_that_fails_in_company_is_run_again(trusted, tmp_path):
    """One job holds a lock until the other has tripped over it."""
    lock, tripped = tmp_path / "lock", tmp_path / "tripped"
    paths = f"import pathlib, time\nlock, tripped = map(pathlib.Path, {[str(lock), str(tripped)]})\n"
    holder = "lock.touch()\nwhile not tripped.exists(): time.sleep(0.01)\nlock.unlink()"
    victim = "if lock.exists() and not tripped.exists():\n    tripped.touch()\n    raise MemoryError"
    with ThreadPoolExecutor() as pool:
        pool.submit(check, diff_to(right_after(paths + holder)), trusted.socket)
        eventually(lock.exists)
        assert check(diff_to(right_after(paths + victim)), trusted.socket) == ("pass", [])
    assert tripped.exists()


@pytest.mark.parametrize("message", [b"", b"not json\n", b'{"files": 1}\n', b"[1]\n"])
def test_a_message_that_is_no_job_gets_no_answer_and_does_no_harm(trusted, message):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(trusted.socket))
        connection.sendall(message)
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b""
    assert Sandbox(trusted.socket).is_up()


def test_a_second_supervisor_leaves_the_first_its_socket(trusted):
    second = subprocess.run(trusted.command, capture_output=True, text=True, timeout=60)
    assert (second.returncode, "Another sandbox" in second.stderr) == (1, True)
    assert Sandbox(trusted.socket).is_up()


def test_outside_its_container_it_runs_only_if_trusted(tmp_path):
    command = [sys.executable, "-m", "labhour_sandbox", "--socket", str(tmp_path / "s")]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (refused.returncode, "cannot isolate" in refused.stderr) == (1, True)


def test_racing_jobs_keep_to_the_limit_and_one_that_asks_to_be_alone_is():
    seats, lock, inside, crowds = Seats({"quick": 3}), threading.Lock(), [], []

    def take(number):
        with seats.take("quick", alone=number % 7 == 0) as turn:
            with lock:
                inside.append(turn)
                crowds.append(list(inside))
            time.sleep(0.005)
            with lock:
                inside.remove(turn)

    with ThreadPoolExecutor(40) as pool:
        list(pool.map(take, range(100)))
    assert 1 < max(map(len, crowds)) <= 3
    assert all(turn.had_company and not turn.alone for crowd in crowds if len(crowd) > 1 for turn in crowd)


def brief_lab(seconds=1):
    lab = Lab.load(FOLDER)
    sandbox = lab.spec.sandbox.model_copy(update={"seconds": seconds})
    return Lab(lab.name, lab.folder, lab.spec.model_copy(update={"sandbox": sandbox}))


def check_briefly(code, path, **options):
    return check_patch(
        brief_lab(), {"run/diff.patch": diff_to(right_after(code)).encode()}, Sandbox(path), **options
    )


@pytest.mark.parametrize("whole_host", [True, False], ids=["the whole host", "the job alone"])
def test_a_stall_longer_than_the_limit_fails_nobody(trusted, tmp_path, whole_host):
    pids, go = tmp_path / "pids", tmp_path / "go"
    code = f"""
        import os, time
        print(os.getpid(), file=open({str(pids)!r}, 'a', buffering=1))
        while not os.path.exists({str(go)!r}):
            time.sleep(0.01)
        """
    with ThreadPoolExecutor() as pool:
        verdict = pool.submit(check_briefly, code, trusted.socket)
        job = int(eventually(pids.read_text, ignoring=FileNotFoundError).split()[0])
        stopped = [trusted.process.pid, job] if whole_host else [job]
        for pid in stopped:
            os.kill(pid, signal.SIGSTOP)
        go.touch()
        time.sleep(1.5) if whole_host else eventually(verdict.done)
        for pid in stopped if whole_host else ():
            os.kill(pid, signal.SIGCONT)
        assert verdict.result().verdict == "pass"
    # The visible tests and the hidden cases. Only a job that seemed to sleep through its time ran again.
    assert len(pids.read_text().split()) == (2 if whole_host else 3)


@pytest.mark.parametrize(("hang", "runs"), [("while True: pass", 1), ("import time; time.sleep(60)", 2)])
def test_a_patch_that_never_ends_is_put_aside_at_first_and_then_fails(trusted, tmp_path, hang, runs):
    with pytest.raises(TakesLong):
        check_briefly(hang, trusted.socket, quick=True)
    marks = tmp_path / "marks"
    verdict = check_briefly(f"open({str(marks)!r}, 'ab', 0).write(b'x')\n{hang}", trusted.socket)
    assert (verdict.verdict, verdict.reasons, len(marks.read_text())) == ("fail", ["tests_failed"], runs)


def test_time_spent_waiting_for_a_processor_is_not_the_jobs(monkeypatch):
    stat = [b"R", *[b"0"] * 30]
    monkeypatch.setattr(meter, "_stat", lambda _: stat)
    measured = meter.Meter(0, None)
    time.sleep(0.02)
    measured.look()
    assert measured.spent(credit=0) == 0 < measured.elapsed
    stat[0] = b"S"
    time.sleep(0.02)
    measured.look()
    assert measured.spent(credit=60) == 0 < measured.spent(credit=0)


def test_slow_jobs_take_no_quick_seat_even_while_one_waits_to_be_alone():
    seats, waits = Seats({"quick": 1, "slow": 1, "agent": 1}), threading.Event()

    def alone():
        with seats.take("slow", alone=True, meanwhile=waits.set) as seat:
            return seat.had_company

    with ThreadPoolExecutor() as pool:
        with seats.take("agent", alone=False), seats.take("slow", alone=False):
            had_company = pool.submit(alone)
            assert waits.wait(60)
            with seats.take("quick", alone=False) as quick:
                assert quick.had_company
        assert had_company.result() is False


def test_agents_whose_files_would_not_fit_together_take_turns():
    seats, waits, order = Seats({"quick": 1, "agent": 8}, room=100), threading.Event(), []

    def large():
        with seats.take("agent", False, waits.set, size=200):
            order.append("large")

    with (
        ThreadPoolExecutor() as pool,
        seats.take("agent", False, size=60),
        seats.take("agent", False, size=40),
    ):
        pool.submit(large)
        assert waits.wait(30)
        with seats.take("quick", False, size=90):
            order.append("quick")
    assert order == ["quick", "large"]


def test_an_agents_time_in_the_queue_is_not_counted(trusted):
    class Queueing:
        def serve(self, connection):
            connection.close()

        def waited(self):
            return 600

    code = "import os, socket, time\nport = int(os.environ['AT'].split(':')[2])\n"
    code += "socket.create_connection(('127.0.0.1', port)).recv(1)\ntime.sleep(1.5)"
    job = protocol.Job({}, {"command": ["python", "-c", code], "env": {"AT": protocol.RELAY}}, 1, "agent")
    result = protocol.run(trusted.socket, job, Queueing())
    assert (result.ending, result.answers) == ("finished", ['{"status": 0, "answer": null}'])
    assert protocol.run(trusted.socket, job).ending == "out_of_time"
