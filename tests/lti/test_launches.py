"""Who gets in from the LMS, as whom, and who does not."""

import gzip
import io
import re
import time
from dataclasses import replace

import jwt
import pytest

from labhour_console.lti import launches, tool
from labhour_console.operations.people import lms as operations
from labhour_console.operations.people import roster, staff
from labhour_core.course.lms import LAUNCH_BYTES, LAUNCH_SECONDS
from labhour_core.settings import Settings
from labhour_store.records import backup, removal
from tests.lti.conftest import Browser, fields
from tests.lti.lms import CLAIM, CLIENT, LEARNER, TA, TEACHER, VOCABULARY, User
from tests.store.calls import refusal_of


def code(reply):
    return re.search(r"<code>(\w+)</code>", reply.text)[1]


def shown_key(reply):
    return re.search(r'class="key">(\w+)<', reply.text)[1]


def members(store):
    return [(one.id, one.role) for one in store.staff.all()]


def test_a_student_is_signed_in_and_gets_a_key_once(browser, store):
    key = shown_key(browser.launch("u-ida"))
    assert store.students.holder(key).student == "7301"
    assert browser.home() == "/work"
    again = browser.launch("u-ida")
    assert (again.status_code, store.students.holder(key).student) == (303, "7301")


def test_a_student_can_replace_a_lost_key_but_not_in_a_loop(browser, store):
    old = shown_key(browser.launch("u-ida"))
    form = fields(browser.get("/key")) | {"do": "replace_key"}
    new = shown_key(browser.post("/key", form))
    assert (refusal_of(store.students.holder, old), store.students.holder(new).student) == (
        "invalid_key",
        "7301",
    )
    assert browser.post("/key", fields(browser.get("/key")) | {"do": "replace_key"}).status_code == 429


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        ({"iss": "https://other.example.edu"}, "lti_wrong_issuer"),
        ({"aud": "another-tool"}, "lti_wrong_audience"),
        ({"aud": None}, "lti_wrong_audience"),
        ({"aud": [CLIENT, "another-tool"], "azp": "another-tool"}, "lti_wrong_audience"),
        ({"azp": "another-tool"}, "lti_wrong_audience"),
        ({f"{CLAIM}deployment_id": "another"}, "lti_wrong_deployment"),
        ({f"{CLAIM}context": {"id": "course-202"}}, "lti_other_course"),
        ({"exp": 1_700_000_000}, "lti_expired"),
        ({"exp": None}, "lti_wrong_signature"),
        ({"nonce": "made-up"}, "lti_wrong_state"),
        ({f"{CLAIM}context": None}, "lti_invalid"),
        ({f"{CLAIM}version": "1.1"}, "lti_invalid"),
        ({f"{CLAIM}resource_link": 5}, "lti_invalid"),
        ({"sub": None}, "lti_invalid"),
        ({f"{CLAIM}roles": [f"{VOCABULARY}institution/person#Instructor"]}, "lti_no_role"),
        (
            {f"{CLAIM}roles": [*LEARNER, "http://purl.imsglobal.org/vocab/lti/system/person#TestUser"]},
            "lti_no_role",
        ),
    ],
    ids=str,
)
def test_a_launch_that_is_not_for_this_class_is_refused(browser, store, claims, expected):
    for user in ("u-ida", "u-teacher"):
        assert code(browser.altered(user, claims)) == expected
    assert (browser.home(), store.students.all(), members(store)) == ("/sign-in", [], [])


@pytest.mark.parametrize(
    "claims", [{}, {"aud": [CLIENT]}, {"aud": ["other", CLIENT]}, {"iat": 2**31}], ids=str
)
def test_what_the_specification_allows_is_not_refused(browser, claims):
    assert browser.altered("u-ida", claims).status_code == 200


def test_a_wrong_signature_is_refused(browser):
    assert code(browser.altered("u-ida", {}, signing="a stranger")) == "lti_wrong_signature"
    form = browser.signed("u-ida")
    claims = jwt.decode(form["id_token"], options={"verify_signature": False})
    kid = {"kid": jwt.get_unverified_header(form["id_token"])["kid"]}
    for token in (jwt.encode(claims, None, "none", kid), jwt.encode(claims, "k" * 32, "HS256", kid)):
        assert code(browser.post("/lti/launch", form | {"id_token": token})) == "lti_wrong_signature"
    for token in ("", "a.b.c", "W10.W10.W10", "e30.e30.e30"):
        assert browser.post("/lti/launch", form | {"id_token": token}).status_code in (400, 403)
    assert browser.post("/lti/launch", {"id_token": "x" * LAUNCH_BYTES}).status_code == 413
    assert browser.home() == "/sign-in"


@pytest.mark.parametrize(("user", "link"), [("u-ida", "home"), ("u-teacher", "choose")])
def test_a_replayed_launch_is_refused(browser, user, link):
    form = browser.signed(user, link)
    assert browser.post("/lti/launch", form).status_code == 200
    assert code(browser.post("/lti/launch", form)) == "lti_replayed"


def test_a_launch_signs_in_only_the_browser_that_began_it(app, lms, browser):
    other = Browser(app, lms)
    form, own = browser.signed("u-ida"), other.signed("u-uma")
    for sent in (form, form | {"state": own["state"]}):
        assert code(other.post("/lti/launch", sent)) == "lti_wrong_state"
    assert other.home() == "/sign-in"


def test_a_login_that_was_begun_long_ago_has_expired(browser, monkeypatch):
    with monkeypatch.context() as past:
        then = int(time.time()) - LAUNCH_SECONDS - 5
        past.setattr("itsdangerous.TimestampSigner.get_timestamp", lambda _: then)
        form = browser.signed("u-ida")
    assert code(browser.post("/lti/launch", form)) == "lti_expired"


def test_a_login_from_another_platform_goes_nowhere_and_no_login_stores_anything(browser, lms, store):
    before = store.db.redis.dbsize()
    assert code(browser.get("/lti/login?login_hint=1&iss=https://other.example.edu")) == "lti_wrong_issuer"
    assert code(browser.get(f"/lti/login?login_hint=1&iss={lms.url}&client_id=x")) == "lti_wrong_audience"
    assert browser.get(f"/lti/login?login_hint=1&iss={lms.url}").location.startswith(lms.url)
    assert store.db.redis.dbsize() <= before


def test_the_lms_may_change_its_key(browser, lms, monkeypatch):
    monkeypatch.setattr(launches, "_REFETCH_SECONDS", 0)
    lms.init_platform_config("a stranger")
    assert browser.launch("u-ida").status_code == 200


def test_nobody_gets_in_until_the_instructor_confirms_a_course(app, registered, course, store):
    browser = Browser(app, registered)
    assert code(browser.launch("u-ida")) == "lti_course_unconfirmed"
    assert operations.lms_status(course).offers == {}
    browser.altered("u-teacher", {f"{CLAIM}context": {"id": "course-202", "title": "Another"}})
    assert code(browser.launch("u-teacher")) == "lti_course_unconfirmed"
    assert (browser.home(), members(store)) == ("/sign-in", [])
    offers = {one.title: name for name, one in operations.lms_status(course).offers.items()}
    operations.confirm_lms_course(course, offer=offers["Agents 101"])
    assert refusal_of(operations.confirm_lms_course, course, offer=offers["Another"]) == "unknown_course"
    assert browser.launch("u-teacher").status_code == 303


def test_teachers_and_tas_arrive_in_their_roles(browser, store):
    browser.launch("u-teacher")
    assert browser.get("/lms").status_code == 200
    browser.launch("u-ta")
    assert (browser.get("/room").status_code, browser.get("/lms").status_code) == (200, 403)
    assert members(store) == [("tb@example.edu", "ta"), ("tm@example.edu", "instructor")]
    assert store.students.all() == []


def test_a_role_changed_here_holds_until_the_lms_changes_its_own(browser, lms, course, store):
    browser.launch("u-teacher")
    staff.set_staff(course, id="tm@example.edu", role="ta")
    for roles, role in ((TEACHER, "ta"), (TA, "ta"), (TEACHER, "instructor"), (TA, "ta")):
        lms.users["u-teacher"].roles = roles
        browser.launch("u-teacher")
        assert members(store) == [("tm@example.edu", role)]


def test_a_ta_who_was_added_by_hand_keeps_their_sections(browser, course, store):
    roster.import_roster(course, b"id,name,section\n1,Al Roy,Mon\n")
    staff.add_staff(course, id="TB@example.edu", name="Theo", role="ta", sections=["Mon"])
    browser.launch("u-ta")
    assert [(one.id, one.sections) for one in store.staff.all()] == [("TB@example.edu", ("Mon",))]


def test_whoever_was_revoked_stays_out(app, lms, browser, course):
    for user in ("u-ida", "u-ta"):
        browser.launch(user)
    roster.revoke(course, student="7301")
    staff.revoke_staff(course, id="tb@example.edu")
    for user in ("u-ida", "u-ta"):
        assert code(browser.launch(user)) == "invalid_key"
    assert browser.home() == "/sign-in"


def test_the_roster_syncs_and_matches_students_from_a_file(lms, course, store):
    file = b"id,name,email,section\n7301,Ida V.,,Mon\n9,Uma O.,UO@example.edu,Tue\n8,Al Roy,,Tue\n"
    keys = [slip.key for slip in roster.import_roster(course, file)]
    before = store.students.all()
    lms.users |= {
        "u-new": User("Noor Aziz", LEARNER),
        "u-left": User("Lee Gone", LEARNER, status="Inactive"),
        "u-twin": User("Not Uma", LEARNER, "uo@example.edu"),
    }
    sync = operations.sync_lms_roster(course)
    assert (sync.students, sync.added, sync.clashes) == (
        4,
        1,
        ("Not Uma matches 9, who is someone else in the LMS.",),
    )
    *kept, new = store.students.all()
    assert (kept, new.name) == (before, "Noor Aziz")
    assert store.lms.users() == {"7301": "u-ida", "9": "u-uma", new.id: "u-new"}
    assert [store.students.holder(key).student for key in keys] == ["7301", "9", "8"]
    del lms.users["u-ida"]
    assert operations.sync_lms_roster(course).added == 0
    status = operations.lms_status(course)
    assert (status.gone, status.unlinked) == (["Ida V."], ["Al Roy"])


def test_taking_a_classmates_email_in_the_lms_does_not_open_their_work(app, lms, browser):
    browser.launch("u-uma")
    lms.users["u-twin"] = User("Not Uma", LEARNER, "uo@example.edu")
    assert code(Browser(app, lms).launch("u-twin")) == "lti_unmatched"


def test_deep_linking_picks_an_exercise_and_its_link_leads_there(browser, lms, cast, store):
    cast.exercise("week-1", points=10)
    assert code(browser.launch("u-ida", "choose")) == "instructor_only"
    picker = browser.launch("u-teacher", "choose")
    assert browser.home() == "/sign-in"
    assert lms.app.test_client().post("/chosen", data=fields(picker)).status_code == 200
    [column] = lms.columns.values()
    assert (column["label"], column["scoreMaximum"]) == ("week-1", 10)
    assert 'href="/work/week-1"' in browser.launch("u-ida", "week-1").text
    assert browser.launch("u-ida", "week-1").location == "/work/week-1"
    assert browser.launch("u-teacher", "week-1").location == "/exercises/week-1"
    assert store.lms.column("week-1").url == column["id"]


def test_only_the_launch_pages_may_be_framed(browser, lms):
    framed = browser.client.get(
        f"/lti/login?login_hint=1&iss={lms.url}", headers={"Sec-Fetch-Dest": "iframe"}
    )
    assert (
        'target="_blank"' in framed.text
        and "frame-ancestors" not in framed.headers["Content-Security-Policy"]
    )
    assert "frame-ancestors 'none'" in browser.launch("u-ida").headers["Content-Security-Policy"]


@pytest.mark.parametrize("issuer", ["http://moodle.example.edu", "moodle.example.edu", "file:///x", ""])
def test_an_lms_without_tls_cannot_be_registered(course, issuer):
    assert refusal_of(operations.register_lms, course, issuer=issuer, client_id="1") == "invalid_request"
    good = {"issuer": "https://canvas.instructure.com", "client_id": "1"}
    assert refusal_of(operations.register_lms, course, **good, token_url=issuer or "x") == "invalid_request"
    assert (
        operations.register_lms(course, **good).keys_url == "https://sso.canvaslms.com/api/lti/security/jwks"
    )


def test_another_lms_takes_over_no_link(browser, course, store):
    browser.launch("u-ida")
    other = {"issuer": "https://other.example.edu", "client_id": "1"}
    assert refusal_of(operations.register_lms, course, **other) == "lms_connected"
    operations.disconnect_lms(course)
    operations.register_lms(course, **other)
    assert (store.lms.users(), store.lms.course(), store.students.ids()) == ({}, None, ["7301"])


def test_the_private_key_is_in_no_page_and_readable_from_no_backup(browser, course, store):
    browser.launch("u-teacher")
    [public] = browser.get("/lti/keys").json["keys"]
    assert public.keys() == {"kty", "kid", "n", "e", "alg", "use"}
    assert "PRIVATE" not in browser.get("/lms").text
    saved = b"".join(backup.dump(store))
    assert re.findall(rb"BEGIN (\w+) ", gzip.decompress(saved)) == [b"ENCRYPTED"]

    removal.purge(store)
    assert browser.get("/lti/keys").json == {"keys": []}
    backup.restore(store, io.BytesIO(saved))
    assert browser.get("/lti/keys").json == {"keys": [public]}
    assert browser.launch("u-ida").status_code == 200
    under_another_key = replace(course, settings=Settings(key="k" * 20))
    assert tool.registration(under_another_key).get_kid() != public["kid"]
