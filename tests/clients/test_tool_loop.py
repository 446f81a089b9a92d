"""The heavy frameworks on an upstream that has only Chat Completions. instructor runs no tools."""

from pathlib import Path

import pytest

from tests.proxy.clerk import chat_only_course, chat_only_stack  # noqa: F401
from tests.recipes import HEAVY, PACKAGES

pytestmark = pytest.mark.clients

# As in their recipes, so that they speak to nobody but the class.
_ON = ("CREWAI_DISABLE_TELEMETRY", "CREWAI_DISABLE_VERSION_CHECK", "OTEL_SDK_DISABLED")
_ON += ("AUTOGEN_DISABLE_RUNTIME_TRACING", "LITELLM_LOCAL_MODEL_COST_MAP")
_ON += ("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "LITELLM_LOCAL_BLOG_POSTS")
QUIET = dict.fromkeys(_ON, "true") | {"CREWAI_TRACING_ENABLED": "false"}


@pytest.mark.parametrize("name", [name for name in HEAVY if name != "instructor"])
def test_a_framework_scores_1_on_tool_loop(chat_only_course, python_with, name):  # noqa: F811
    student, exercise = chat_only_course.at_work("tool-loop", "live=all", "scripted=false")
    student.env |= QUIET
    program = Path(__file__).with_name("loops") / f"with_{name.lower()}.py"
    ran = student(f"labhour eval {exercise} --json --", python_with(*PACKAGES[name]), program, expect=None)
    scores = {episode["task"]: episode["score"] for episode in ran.json["episodes"]}
    assert (len(scores), set(scores.values())) == (5, {1}), (scores, ran.err)
