import sys

from labhour_grader.worker import heartbeat

if sys.argv[1:] == ["--health"]:
    sys.exit(not heartbeat.is_fresh())

from labhour_core.errors import Refusal
from labhour_grader.worker.service import serve

try:
    serve()
except Refusal as refusal:
    sys.exit(refusal.message)
finally:
    heartbeat.stop()
