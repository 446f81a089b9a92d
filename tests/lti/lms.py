"""An LMS for tests. Its logins, tokens and services are lti1p3platform's; its pages and its data are ours."""

import json
import threading
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import urlencode

from flask import Flask, Response, redirect, render_template_string, request
from jwcrypto.jwk import JWK
from lti1p3platform.exceptions import LineItemNotFoundException, LtiServiceException
from lti1p3platform.ltiplatform import LTI1P3PlatformConfAbstract
from lti1p3platform.membership import Context
from lti1p3platform.message_launch import LTIAdvantageMessageLaunchAbstract
from lti1p3platform.oidc_login import OIDCLoginAbstract
from lti1p3platform.registration import Registration
from lti1p3platform.request import Request
from lti1p3platform.response import generate_next_link
from lti1p3platform.score import UpdateScoreStatus
from lti1p3platform.service_connector import AssignmentsGradesService, NamesRoleProvisioningService
from werkzeug.serving import WSGIRequestHandler, make_server

CLIENT, DEPLOYMENT, COURSE = "client-7", "deployment-3", "course-101"
CLAIM = "https://purl.imsglobal.org/spec/lti/claim/"
VOCABULARY = "http://purl.imsglobal.org/vocab/lis/v2/"
LEARNER, TEACHER = [f"{VOCABULARY}membership#Learner"], [f"{VOCABULARY}membership#Instructor"]
TA = [*TEACHER, f"{VOCABULARY}membership/Instructor#TeachingAssistant"]
_POSTING = """<form method="post" action="{{ launch_url }}">
<input type="hidden" name="id_token" value="{{ id_token }}">
<input type="hidden" name="state" value="{{ state }}">
</form><script>document.forms[0].submit()</script>"""


@cache
def key(name):
    return JWK.generate(kty="RSA", size=2048)


@cache
def _signing(name):
    return key(name).get_op_key("sign")


class _Registration(Registration):
    """Signs with a key that is already loaded, which saves a tenth of a second each time."""

    def get_kid(self):
        return self.get_jwks()[0]["kid"]


@dataclass
class User:
    name: str
    roles: list
    email: str | None = None
    number: str | None = None
    status: str = "Active"


class _Asked(Request):
    def build_metadata(self, asked):
        body = json.loads(asked.data) if asked.data else None
        query = {name: int(text) if name == "page" else text for name, text in asked.args.items()}
        return {
            "method": asked.method,
            "get_data": query,
            "form_data": {},
            "headers": asked.headers,
            "json": body,
        }


class _Login(OIDCLoginAbstract):
    def set_lti_message_hint(self, **hint):
        self._lti_message_hint = json.dumps(hint)

    def get_redirect(self, url):
        return redirect(url)


class _Launch(LTIAdvantageMessageLaunchAbstract):
    def prepare_launch(self, asked):
        lms, hint = self._platform_config, json.loads(asked["lti_message_hint"])
        assert asked["redirect_uri"] == f"{lms.tool}/lti/launch"
        user, link = lms.users[asked["login_hint"]], lms.links.get(hint["link"], {})
        self.set_user_data(asked["login_hint"], user.roles, user.name, user.email)
        self.set_extra_claims({f"{CLAIM}lis": {"person_sourcedid": user.number}})
        self.set_launch_context_claim(COURSE, context_title="Agents 101")
        self.set_nrps(f"{lms.url}/members")
        self.set_ags(f"{lms.url}/columns", link.get("column"), lms.may_add_columns)
        self.set_custom_parameters_claim(link.get("custom", {}))
        if hint["link"] == "choose":
            self.set_dl(f"{lms.url}/chosen", extra_data="handed back")
        else:
            self.set_resource_link_claim(hint["link"])

    def render_launch_form(self, launch):
        return render_template_string(_POSTING, **launch)


class _Grades(AssignmentsGradesService):
    def find_lineitems(self):
        return {"content": list(self.platform_config.columns.values()), "has_next": False}

    def create_lineitem(self, column):
        return self.platform_config.add_column(column)

    def update_score(self, column, score):
        lms = self.platform_config
        if column not in lms.columns:
            raise LineItemNotFoundException
        if lms.users[score["userId"]].status != "Active":
            raise LtiServiceException("User is not in the course", 422)
        if score["timestamp"] < lms.scores.get((column, score["userId"]), score)["timestamp"]:
            return UpdateScoreStatus.OLD_TIMESTAMP
        lms.scores[column, score["userId"]] = score
        lms.received.append(score)
        lms.on_score()
        return UpdateScoreStatus.SUCCESS

    find_lineitem = update_lineitem = delete_lineitem = get_results = None


class _Members(NamesRoleProvisioningService):
    def get_context_by_id(self):
        return Context(COURSE, "A101", "Agents 101")

    def get_member_data_page(self, page=1):
        members = [
            {"user_id": name, "lis_person_sourcedid": user.number} | vars(user)
            for name, user in self.platform_config.users.items()
        ]
        return {"content": members[2 * page - 2 : 2 * page], "has_next": len(members) > 2 * page}


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


@dataclass
class Lms(LTI1P3PlatformConfAbstract):
    tool: str
    users: dict = field(default_factory=dict)
    links: dict = field(default_factory=dict)
    columns: dict = field(default_factory=dict)
    scores: dict = field(default_factory=dict)
    received: list = field(default_factory=list)
    may_add_columns: bool = True
    instead: tuple | None = None
    """What every service answers, as during an outage."""
    on_score = staticmethod(lambda: None)

    def __enter__(self):
        self.app = self._app()
        self._server = make_server("127.0.0.1", 0, self.app, threaded=True, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{self._server.port}"
        LTI1P3PlatformConfAbstract.__init__(self)
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.01,))
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._thread.join()

    def init_platform_config(self, signing="lms"):
        made = _Registration().set_iss(self.url).set_client_id(CLIENT).set_deployment_id(DEPLOYMENT)
        made.set_launch_url(f"{self.tool}/lti/launch").set_deeplink_launch_url(f"{self.tool}/lti/choose")
        made.set_oidc_login_url(f"{self.tool}/lti/login").set_tool_key_set_url(f"{self.tool}/lti/keys")
        made.set_platform_public_key(key(signing).export_to_pem().decode())
        self._registration = made.set_platform_private_key(_signing(signing))

    def get_registration_by_params(self):
        return self._registration

    def add_column(self, column):
        name = str(max(map(int, self.columns), default=0) + 1 + len(self.received))
        self.columns[name] = column | {"id": f"{self.url}/columns/{name}?type=1"}
        return self.columns[name]

    def gradebook(self):
        """By column label and user: the score, and what it is out of."""
        return {
            (self.columns[column]["label"], user): (score.get("scoreGiven"), score.get("scoreMaximum"))
            for (column, user), score in self.scores.items()
            if column in self.columns
        }

    def _app(self):
        """Its addresses for logins, tokens and keys are a Moodle's."""
        app = Flask(__name__)

        def answer(reply, body=lambda result: result):
            if reply.code >= 400:
                return {"error": reply.message}, reply.code
            text = "" if reply.result is None else json.dumps(body(reply.result))
            return Response(text, reply.code, mimetype=reply.media_type)

        def grades(handler, **where):
            service = _Grades(_Asked(request), self, f"{self.url}/columns", None, self.may_add_columns)
            return service.handle_resp(getattr(service, handler), **where)

        @app.before_request
        def outage():
            return self.instead if request.endpoint in ("token", "columns", "score", "members") else None

        @app.get("/course/<user>/<link>")
        def course(user, link):
            return f'<h1>Agents 101</h1><iframe src="/open/{user}/{link}" width="800" height="500"></iframe>'

        @app.get("/open/<user>/<link>")
        def begin(user, link):
            login = _Login(request, self)
            login.set_lti_message_hint(link=link)
            return (login.set_deeplinking_launch_url() if link == "choose" else login).initiate_login(user)

        @app.get("/mod/lti/auth.php")
        def authorize():
            return _Launch(_Asked(request), self).lti_launch()

        @app.get("/mod/lti/certs.php")
        def keys():
            return self.get_jwks()

        @app.post("/mod/lti/token.php")
        def token():
            return self.get_access_token(request.form)

        @app.post("/chosen")
        def chosen():
            [item] = self.validate_deeplinking_resp(request.form)
            assert self._jwt["body"]["https://purl.imsglobal.org/spec/lti-dl/claim/data"] == "handed back"
            if "lineItem" in item:
                item["column"] = self.add_column(item["lineItem"] | {"resourceLinkId": item["title"]})["id"]
            self.links[item["title"]] = item
            return "<p>The link is added.</p>"

        @app.route("/columns", methods=["GET", "POST"])
        def columns():
            if request.method == "POST":
                return answer(grades("handle_create_lineitem"))
            return answer(grades("handle_get_lineitems"), lambda page: page["content"])

        @app.post("/columns/<column>/scores")
        def score(column):
            return answer(grades("handle_update_score", line_item_id=column))

        @app.get("/members")
        def members():
            service, page = (
                _Members(_Asked(request), self, f"{self.url}/members"),
                int(request.args.get("page", 1)),
            )
            reply = answer(service.handle_resp(service.handle_get_members))
            if service.get_member_data_page(page)["has_next"]:
                reply.headers["Link"] = generate_next_link(
                    f"{self.url}/members?{urlencode({'page': page + 1})}"
                )
            return reply

        return app


def people():
    return {
        "u-teacher": User("Tess Marlow", TEACHER, "tm@example.edu"),
        "u-ta": User("Theo Banks", TA, "tb@example.edu"),
        "u-ida": User("Ida Voss", LEARNER, "iv@example.edu", "7301"),
        "u-uma": User("Uma Orr", LEARNER, "uo@example.edu"),
    }
