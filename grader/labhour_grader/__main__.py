import sys

from labhour_grader import heartbeat

if sys.argv[1:] == ["--health"]:
    sys.exit(not heartbeat.is_fresh())

from labhour_grader.worker import serve
from labhour_shared.errors import Refusal

try:
    serve()
except Refusal as refusal:
    sys.exit(refusal.message)
finally:
    heartbeat.stop()
