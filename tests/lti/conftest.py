"""A console in this process, and the LMS of lms.py."""

import re
from html import unescape

import jwt
import pytest

from labhour_console.app import create_app
from labhour_console.lti import launches
from labhour_console.operations.people import lms as operations
from labhour_core.course.people import Principal
from labhour_core.settings import Settings
from tests.lti.lms import CLIENT, Lms, key, people

KEY, TOOL = "lhi_an-instructors-key-for-tests", "https://lab.example.edu"


class Browser:
    """Goes between the LMS and the console as a browser does, in a window of its own."""

    def __init__(self, app, lms):
        self.client, self.lms = app.test_client(), lms

    def get(self, path):
        return self.client.get(path, base_url=TOOL, headers={"Sec-Fetch-Dest": "document"})

    def post(self, path, form):
        return self.client.post(path, base_url=TOOL, data=form, headers={"Referer": TOOL})

    def signed(self, user, link="home"):
        """The form that the LMS posts to the console."""
        site = self.lms.app.test_client()
        login = self.get(site.get(f"/open/{user}/{link}").location.removeprefix(TOOL))
        return fields(site.get(login.location))

    def launch(self, user, link="home"):
        return self.post("/lti/launch", self.signed(user, link))

    def altered(self, user, claims, signing="lms", link="home"):
        """A launch with these claims changed. None removes one."""
        form = self.signed(user, link)
        claims = jwt.decode(form["id_token"], options={"verify_signature": False}) | claims
        claims = {name: value for name, value in claims.items() if value is not None}
        header = jwt.get_unverified_header(form["id_token"])
        token = jwt.encode(claims, key(signing).get_op_key("sign"), "RS256", header)
        return self.post("/lti/launch", form | {"id_token": token})

    def home(self):
        return self.get("/").location


def fields(page):
    return {name: unescape(value) for name, value in re.findall(r'name="(\w+)" value="(.*?)"', page.text)}


@pytest.fixture
def app(store, redis_url):
    app = create_app(Settings(key=KEY, redis_url=redis_url, public_console_url=TOOL))
    yield app
    app.extensions["labhour"].store.close()


@pytest.fixture
def course(app):
    return app.extensions["labhour"].seen_by(Principal.owner())


@pytest.fixture
def registered(app, course):
    launches._key_sets.clear()
    with Lms(TOOL, people()) as lms:
        lms.fetch_public_key = lambda url: app.test_client().get(url).json
        operations.register_lms(course, issuer=lms.url, client_id=CLIENT)
        yield lms


@pytest.fixture
def lms(app, course, registered):
    """With its course confirmed."""
    Browser(app, registered).launch("u-teacher")
    [offer] = operations.lms_status(course).offers
    operations.confirm_lms_course(course, offer=offer)
    return registered


@pytest.fixture
def browser(app, lms):
    return Browser(app, lms)
