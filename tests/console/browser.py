"""The pages without a real browser."""

import re

KEY = "lhi_an-instructors-key-for-tests"


class Browser:
    def __init__(self, app, key):
        self.client = app.test_client()
        self.get = self.client.get
        self.signing_in = self.post("/sign-in", do="sign_in", key=key)

    def post(self, path, **fields):
        token = re.search(r'name="csrf_token" value="(.+?)"', self.get("/sign-in").text)[1]
        with self.client.post(path, data={"csrf_token": token} | fields) as reply:
            reply.get_data()  # before closing it, which closes a large upload's temporary file too
            return reply
