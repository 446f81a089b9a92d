"""gunicorn's settings for every HTTP service."""

import logging.config

from labhour_core.logs import CONFIG

worker_class = "labhour_web.worker.Worker"
workers = 1
# A waiting call or an idle browser costs one greenlet, so there is room for far more than a class.
worker_connections = 8192
backlog = 2048
# Longer than the SDKs keep a connection, so that they never reuse one that is being closed.
# It is also how long a client may take over its request's headers.
keepalive = 75
# The longest timeout_seconds of the default bands, so that stopping lets calls in flight finish.
graceful_timeout = 125
# Until `on_starting`, gunicorn would write in a form of its own.
loglevel = "warning"
control_socket_disable = True


def on_starting(_server: object) -> None:
    """Not `logconfig_dict`, with which gunicorn would make an access line for each request, to be dropped."""
    logging.config.dictConfig(CONFIG)
