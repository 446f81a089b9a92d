"""The pages without a real browser."""

import re
from contextlib import closing

from werkzeug.test import EnvironBuilder

KEY = "lhi_an-instructors-key-for-tests"


class Browser:
    def __init__(self, app, key):
        self.client = app.test_client()
        self.get = self.client.get
        self.signing_in = self.post("/sign-in", do="sign_in", key=key)

    def post(self, path, **fields):
        token = re.search(r'name="csrf_token" value="(.+?)"', self.get("/sign-in").text)[1]
        with closing(EnvironBuilder(path, method="POST", data={"csrf_token": token} | fields)) as form:
            request = form.get_request()
        # A large upload is a temporary file, which the client would leave open.
        with closing(request.input_stream), self.client.open(request) as reply:
            reply.get_data()
            return reply
