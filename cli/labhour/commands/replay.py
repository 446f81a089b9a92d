"""`labhour replay`. Its own words go to stderr, so that stdout is the agent's alone."""

import subprocess
import sys
import threading
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from labhour.commands import runs
from labhour.offline.local_server import serving
from labhour.offline.replaying import Player, replay_apps
from labhour.printing import output
from labhour.runs.recordings import read_recording, save_recording
from labhour.runs.running import agent_environment, find_program, wait_for
from labhour_core.labs.agent_env import agent_variables

# Time for an agent to print the error that it got, with its own traceback.
_PARTING_SECONDS = 2


def define_replay(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SESSION", help="a session's id, or a file that --save wrote")
    parser.add_argument("--save", type=Path, metavar="FILE", help="keep the recording, to play with no class")
    runs(parser, replay)
    about = "your agent, after --; with neither it nor --save, serve until Ctrl-C"
    parser.add_argument("command", nargs="+", metavar="CMD", help=about).required = False
    parser.set_defaults(command=[])


def replay(args: Namespace) -> int:
    recording, departed = read_recording(args.source), threading.Event()
    player = Player(recording, departed.set)
    if args.save:
        save_recording(recording, args.save)
        output.warn(f"labhour: saved the recording to {args.save}")
        if not args.command:
            return output.done(True, {"file": str(args.save)}, "") if args.json else output.DONE
    with serving(*replay_apps(player)) as url, TemporaryDirectory() as scratch:
        variables = agent_variables(f"{url}/v1", "replay", url) | {"LABHOUR_SESSION": "replay"}
        if recording.episode:
            variables |= {
                "LABHOUR_PROMPT": recording.episode.prompt,
                "LABHOUR_ANSWER_FILE": str(Path(scratch, "answer")),
            }
        status = _run(args, variables, departed) if args.command else _serve(variables, departed)
    return _report(player, status, args.json)


def _run(args: Namespace, variables: dict[str, str], departed: threading.Event) -> int:
    command = [find_program(args.command[0]), *args.command[1:]]
    child = subprocess.Popen(
        command, env=agent_environment(variables), stdout=sys.stderr if args.json else None
    )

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
    played = player.steps - len(player.left)
    if departure := player.departure:
        where = f" ({departure.path})" * bool(departure.path)
        output.warn(
            f"labhour: the replay stopped at {departure.at}, which differs from the record{where}:\n"
            f"  recorded  {departure.recorded}\n  sent      {departure.sent}"
        )
    elif player.left:
        output.warn(f"labhour: the agent ended before {player.left[0].name}, so the rest was not played.")
    else:
        output.warn(
            f"labhour: replayed all {player.steps} requests. A replay is not evidence, and changes no grade."
        )
    same = not (departure or player.left)
    if as_json:
        difference = departure._asdict() if departure else None
        output.print_json(
            {
                "same": same,
                "played": played,
                "recorded": player.steps,
                "difference": difference,
                "exit_code": status,
            }
        )
    return output.FAILED if departure else status or (output.DONE if same else output.FAILED)
