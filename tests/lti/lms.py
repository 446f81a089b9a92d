"""An LMS for tests. Its logins, tokens and services are lti1p3platform's; its pages and its data are ours.

It has the habits of a real Moodle 5.0, or with `kind` those of Canvas's source or of notes on Brightspace.
"""

import html
import json
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from urllib.parse import urlencode

import jwt
from flask import Flask, Response, redirect, render_template_string, request
from jwcrypto.jwk import JWK
from lti1p3platform.exceptions import LineItemNotFoundException, LtiException, LtiServiceException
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
    launches_as: list | None = None
    """Where a launch gives other roles than the roster. One with no `roles` is not in the roster."""
    sections: list | None = None


@dataclass
class Handed:
    """Canvas's submission."""

    at: str
    attempts: int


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
        self.set_user_data(asked["login_hint"], user.launches_as or user.roles, user.name, user.email)
        number = user.number or ("$Person.sourcedId" if lms.kind == "canvas" else None)
        self.set_extra_claims({f"{CLAIM}lis": {"person_sourcedid": number}})
        self.set_launch_context_claim(COURSE, context_title="Agents 101")
        self.set_nrps(f"{lms.url}/members")
        self.set_ags(f"{lms.url}/columns", link.get("column"), lms.may_add_columns, lms.shows_results)
        values = {"$com.instructure.User.sectionNames": user.sections and json.dumps(user.sections)}
        custom = {name: values.get(text) or text for name, text in lms.custom_fields.items()}
        self.set_custom_parameters_claim(custom | link.get("custom", {}))
        if hint["link"] == "choose":
            self.set_dl(f"{lms.url}/chosen", extra_data="handed back")
        else:
            self.set_resource_link_claim(hint["link"])

    def render_launch_form(self, launch):
        return render_template_string(_POSTING, **launch)


class _Grades(AssignmentsGradesService):
    def find_lineitems(self, limit):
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
        if lms.kind == "canvas":
            self._hand_in(lms, (column, score["userId"]), score)
        if lms.kind != "moodle" or "resourceLinkId" not in lms.columns[column]:
            lms.edits.pop((column, score["userId"]), None)
        lms.scores[column, score["userId"]] = score
        lms.received.append(score)
        lms.on_score()
        return UpdateScoreStatus.SUCCESS

    def _hand_in(self, lms, whose, score):
        if score.get("https://canvas.instructure.com/lti/submission", {}).get("new_submission", True):
            used = lms.handed[whose].attempts if whose in lms.handed else 0
            if used == lms.attempts:
                raise LtiServiceException("No attempt is left", 422)
            at = score.get("submission", {}).get("submittedAt", datetime.now(UTC).isoformat())
            lms.handed[whose] = Handed(at, used + 1)

    def get_results(self, column, **_):
        lms = self.platform_config
        if column not in lms.columns:
            raise LineItemNotFoundException
        most = lms.columns[column]["scoreMaximum"]
        results = [
            {"userId": user, "resultScore": points, "resultMaximum": most}
            for user, points in lms.standing(column).items()
        ]
        return {"content": results, "has_next": False}

    def delete_lineitem(self, column):
        del self.platform_config.columns[column]

    find_lineitem = update_lineitem = None


class _Members(NamesRoleProvisioningService):
    def get_context_by_id(self):
        return Context(COURSE, "A101", "Agents 101")

    def get_member_data_page(self, page=1):
        spelled = html.escape if self.platform_config.kind == "moodle" else str
        members = [
            {"user_id": name, "lis_person_sourcedid": user.number, "name": spelled(user.name)}
            | {"roles": user.roles, "email": user.email, "status": user.status}
            for name, user in self.platform_config.users.items()
            if user.roles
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
    edits: dict = field(default_factory=dict)
    """A teacher's grades. In the column of a Moodle's link they stand, whatever is sent afterwards."""
    kind: str = "moodle"
    may_add_columns: bool = True
    shows_results: bool = True
    custom_fields: dict = field(default_factory=dict)
    handed: dict = field(default_factory=dict)
    attempts: int | None = None
    concluded: bool = False
    refused: int = 0
    """Scores, since the course concluded."""
    pasted_key: str | None = None
    """The tool's, as PEM, for a Moodle that will not fetch it."""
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

    def get_tool_public_key(self):
        return self.pasted_key or super().get_tool_public_key()

    def standing(self, column):
        """What each student sees in it, in its own points."""
        most = self.columns[column]["scoreMaximum"]
        sent = {
            user: round(score["scoreGiven"] / score["scoreMaximum"] * most, 2)
            for (where, user), score in self.scores.items()
            if where == column and "scoreGiven" in score
        }
        return sent | {user: points for (where, user), points in self.edits.items() if where == column}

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
            is_grades = request.path.startswith("/columns")
            if is_grades and self.concluded:
                self.refused += request.endpoint == "score"
                return {"errors": {"message": "This course has concluded."}}, 422
            return self.instead if is_grades or request.endpoint in ("token", "members") else None

        @app.get("/course/<user>/<link>")
        def course(user, link):
            return f'<h1>Agents 101</h1><iframe src="/open/{user}/{link}" width="800" height="500"></iframe>'

        @app.get("/open/<user>/<link>")
        def begin(user, link):
            login = _Login(request, self)
            login.set_lti_message_hint(link=link)
            return (login.set_deeplinking_launch_url() if link == "choose" else login).initiate_login(user)

        @app.get("/mod/lti/auth.php")
        @app.get("/d2l/lti/authenticate")
        def authorize():
            return _Launch(_Asked(request), self).lti_launch()

        @app.get("/mod/lti/certs.php")
        def keys():
            return self.get_jwks()

        @app.post("/mod/lti/token.php")
        def token():
            wanted = "https://api.brightspace.com/auth/token" if self.kind == "brightspace" else request.url
            try:
                granted = self.get_access_token(request.form)
            except LtiException:
                granted = None
            said = jwt.decode(request.form["client_assertion"], options={"verify_signature": False})
            return granted if granted and said["aud"] == wanted else ({"error": "invalid_client"}, 401)

        @app.post("/chosen")
        def chosen():
            [item] = self.validate_deeplinking_resp(request.form)
            assert self._jwt["body"]["https://purl.imsglobal.org/spec/lti-dl/claim/data"] == "handed back"
            column = item.get("lineItem", {"label": item["title"], "scoreMaximum": 100})
            item["column"] = self.add_column(column | {"resourceLinkId": item["title"]})["id"]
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

        @app.get("/columns/<column>/results")
        def results(column):
            return answer(grades("handle_get_results", line_item_id=column), lambda page: page["content"])

        @app.delete("/columns/<column>")
        def delete(column):
            return answer(grades("handle_delete_lineitem", line_item_id=column))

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
