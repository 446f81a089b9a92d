"""`labhour replay`. Its own words go to stderr, so that stdout is the agent's alone."""

import subprocess
import sys
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from labhour.commands import runs
from labhour.offline.local_server import serving
from labhour.offline.replaying import Player, replay_apps, replay_variables
from labhour.offline.then_live import go_on_in_a_session, go_on_in_an_episode
from labhour.printing import output
from labhour.printing.scorecard import print_grade
from labhour.runs.recordings import SOURCE_HELP, read_recording, save_recording
from labhour.runs.running import agent_environment, find_program, own_envelope, wait_for
from labhour_core.errors import Refusal
from labhour_core.transcripts.recording import Recording

# Time for an agent to print the error that it got, with its own traceback.
_PARTING_SECONDS = 2


def define_replay(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SESSION", help=SOURCE_HELP)
    parser.add_argument("--save", type=Path, metavar="FILE", help="keep the recording, to play with no class")
    about = "at the first difference, go on in a new session, and score it if it is an episode"
    parser.add_argument("--then-live", action="store_true", help=about)
    runs(parser, replay)
    about = "your agent, after --; with neither it nor --save, serve until Ctrl-C"
    parser.add_argument("command", nargs="+", metavar="CMD", help=about).required = False
    parser.set_defaults(command=[], refuse_usage=parser.error)


def replay(args: Namespace) -> int:
    if args.then_live and not args.command:
        args.refuse_usage("--then-live needs your agent, as in: -- python agent.py")
    recording, departed = read_recording(args.source), threading.Event()
    player = Player(recording, departed.set)
    if args.save:
        save_recording(recording, args.save)
        output.warn(f"labhour: saved the recording to {args.save}")
        if not args.command:
            return output.done(True, {"file": str(args.save)}, "") if args.json else output.DONE
    if args.then_live:
        return _then_live(recording, args)
    with serving(*replay_apps(player)) as url, TemporaryDirectory() as scratch:
        variables = replay_variables(recording, url)
        if recording.episode:
            variables["LABHOUR_ANSWER_FILE"] = str(Path(scratch, "answer"))
        status = _run(args, variables, departed) if args.command else _serve(variables, departed)
    return _report(player, status, args.json)


def _then_live(recording: Recording, args: Namespace) -> int:
    if not recording.session:
        message = "A saved file does not say which session it was. Give --then-live the session's id."
        raise Refusal("unknown_session", message)
    if recording.episode:
        went = go_on_in_an_episode(recording, own_envelope(), args.command)
    else:
        went = go_on_in_a_session(recording, own_envelope(), lambda given: wait_for(_start(args, given)))
    if not went.player.departure:
        output.warn("labhour: no request differed from the record.")
    if went.session:
        output.warn(f"labhour: it went on in session {went.session}.")
    if args.json:
        grade = went.grade.to_json() if went.grade else None
        output.print_json(_summary(went.player, went.status) | {"session": went.session, "grade": grade})
    elif went.grade:
        print_grade(went.grade, as_json=False)
    return output.EXIT_CODES[went.grade.verdict] if went.grade else went.status


def _start(args: Namespace, variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
    command = [find_program(args.command[0]), *args.command[1:]]
    return subprocess.Popen(
        command, env=agent_environment(variables), stdout=sys.stderr if args.json else None
    )


def _run(args: Namespace, variables: dict[str, str], departed: threading.Event) -> int:
    child = _start(args, variables)

    def stop_it() -> None:
        departed.wait()
        for stop in (child.terminate, child.kill):
            with suppress(subprocess.TimeoutExpired):
                child.wait(_PARTING_SECONDS)
            stop()

    threading.Thread(target=stop_it, daemon=True).start()
    return wait_for(child)


def _serve(variables: dict[str, str], departed: threading.Event) -> int:
    output.warn("labhour: replaying until Ctrl-C. Give your agent these variables:")
    for name, value in variables.items():
        output.warn(f"  {name}={value}")
    with suppress(KeyboardInterrupt):
        # In short waits, since Windows does not interrupt a long one.
        while not departed.wait(0.2):
            pass
    return output.DONE


def _report(player: Player, status: int, as_json: bool) -> int:
    if departure := player.departure:
        output.warn(f"labhour: the replay stopped at {departure.text}")
    elif player.left:
        output.warn(f"labhour: the agent ended before {player.left[0].name}, so the rest was not played.")
    else:
        output.warn(
            f"labhour: replayed all {player.steps} requests. A replay is not evidence, and changes no grade."
        )
    if as_json:
        output.print_json(_summary(player, status))
    return output.FAILED if departure else status or (output.FAILED if player.left else output.DONE)


def _summary(player: Player, status: int) -> dict[str, Any]:
    return {
        "same": not (player.departure or player.left),
        "played": len(player.played),
        "recorded": player.steps,
        "difference": player.departure._asdict() if player.departure else None,
        "exit_code": status,
    }
