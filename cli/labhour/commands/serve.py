"""`labhour serve`."""

import logging.config
import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from labhour.commands import runs
from labhour.printing import output
from labhour_core import logs
from labhour_core.errors import Refusal


def define_serve(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data", required=True, type=Path, metavar="DIR", help="the class's folder; made if it is missing"
    )
    parser.add_argument(
        "--trust-patches",
        action="store_true",
        help="run students' patches on this machine, as you, with no container around them",
    )
    runs(parser, serve)


def serve(args: Namespace) -> int:
    if sys.platform == "win32":
        raise Refusal("unsupported_platform", "The stack needs Linux or macOS. On Windows, run it under WSL.")
    from labhour_ops.serving import children, host
    from labhour_ops.serving.folder import ClassFolder
    from labhour_ops.serving.supervisor import Supervisor

    settings = host.StackSettings.from_env()
    folder = ClassFolder(args.data.expanduser().resolve())
    host.redis_server()
    host.check_labs(settings)
    host.check_certificates(settings)
    settings.upstreams(os.environ)
    if not folder.path.exists():
        host.check_ports(settings)
    folder.create()
    with folder.claimed() as children_lock:
        host.check_ports(settings)
        url, key = settings.local_url("console"), folder.key()
        tiers = children.tiers(settings, folder.path, key, args.trust_patches)
        os.chdir(folder.path)
        logging.config.dictConfig(logs.CONFIG)
        supervisor = Supervisor(folder.path, children_lock)
        try:
            if supervisor.start(tiers):
                host.write_private(folder.class_env, f"LABHOUR_URL={url}\nLABHOUR_KEY={key}\n")
                text = f"The class is up at {url}. The instructor's key is in {folder.class_env}."
                output.done(args.json, {"url": url, "class_env": str(folder.class_env)}, text)
                sys.stdout.flush()
                supervisor.watch()
        finally:
            supervisor.stop()
    return output.DONE
