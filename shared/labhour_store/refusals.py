"""What the store's refusals say. Figures go in `details`: some agents sleep if a message holds "429"."""

from typing import Any

from labhour_core.errors import Refusal

_REFUSALS = {
    "invalid_key": (
        401,
        "This key is unknown, revoked, or belongs to a session that has closed. "
        "Check it for typing mistakes, open a new session, or ask the instructor for a new key.",
    ),
    "envelope_missing": (
        400,
        "This is your student key, and models take a session's key. "
        "Start your agent with `labhour run -- COMMAND`, or open a session in the console.",
    ),
    "unknown_session": (404, "This session is unknown or closed. Open a new one, and use its tools_url."),
    "exercise_closed": (400, "This exercise has closed. Ask the instructor if you need more time."),
    "live_not_allowed": (
        400,
        "The live model is not open to you in this exercise, or the class has none. Use the model `fixture`.",
    ),
    "model_not_allowed": (
        400,
        "That model is not open to you in this exercise, or not on this route. Use the model `live`, "
        "or one that GET /v1/models lists.",
    ),
    "model_unpriced": (
        400,
        "This model has no price, so the class's cap in dollars cannot be kept. "
        "Use the model `fixture`, and tell the instructor.",
    ),
    "invalid_request": (
        400,
        "This request needs more output tokens than the class allows a call. Ask for fewer.",
    ),
    "turns_exhausted": (
        400,
        "This session has used all of its max_turns. Stop, see why the agent needed so many, "
        "then open a new session.",
    ),
    "token_budget_exhausted": (
        400,
        "This prompt does not fit in what is left of the session's local_token_budget. "
        "Shorten it, or open a new session.",
    ),
    "allowance_exhausted": (
        400,
        "Your allowance of the live model in this exercise does not cover this call. "
        "Use the model `fixture`, or ask the instructor for a top-up.",
    ),
    "class_budget_exhausted": (
        400,
        "The class's budget of live tokens or dollars for this exercise does not cover this call. "
        "Use the model `fixture`, and tell the instructor.",
    ),
    "practice_budget_exhausted": (
        400,
        "The class has spent its share of the live model for practice, and the rest is kept for "
        "attempts. You can still hand in. To practise, use the model `fixture`, or tell the instructor.",
    ),
    "course_budget_exhausted": (
        400,
        "What is left under the whole course's cap in dollars does not cover this call. "
        "Use the model `fixture`, and tell the instructor.",
    ),
    "record_full": (
        400,
        "You have stored as much as one student may in this exercise. "
        "Stop whatever is looping, and ask the instructor for a top-up.",
    ),
    "in_flight_exceeded": (
        429,
        "You already have as many calls in flight as your envelope's max_in_flight allows. Parallel branches "
        "of one agent count, and so do your other notebooks. Make the calls one after another, or ask the "
        "instructor to set the policy second_call=wait, which queues them.",
    ),
    "budget_reserved": (
        429,
        "Calls in flight have reserved the tokens or dollars that are left. Try again when they end.",
    ),
    "too_many_calls": (
        429,
        "You have made more calls this minute than the class allows. Stop any loop, and wait.",
    ),
    "too_many_bytes": (
        429,
        "You have sent more in large requests this minute than the class allows. "
        "Stop any loop, or shorten the history, and wait.",
    ),
    "too_many_sessions": (429, "You have asked for too many sessions this minute. Stop any loop, and wait."),
    "too_many_submissions": (429, "You have submitted too often. Wait for your verdicts, then try again."),
    "scripted_not_allowed": (
        400,
        "This exercise is for a live model, so the scripted one is switched off. Use the model `live`.",
    ),
    "server_run_required": (
        400,
        "In this exercise the server runs your agent. Hand it in with `labhour submit EXERCISE DIR`.",
    ),
    "attempts_exhausted": (
        400,
        "You, or your partner, have used every attempt at this exercise. The best one stands. "
        "You can still practise.",
    ),
    "attempt_with_staff": (
        400,
        "You have no attempt left, and your last has no grade yet, through no fault of yours. It waits for "
        "the instructor to mend the lab, or to run `labhour room retry`. Tell them.",
    ),
    "attempt_running": (409, "This attempt is still running, or being graded. Try again in a moment."),
    "episode_too_soon": (429, "You have made many calls this minute. The next episode starts when it ends."),
    "class_paused": (503, "The instructor has paused the room. Try again when it resumes."),
    "queue_timeout": (503, "This call waited too long for its turn. It cost nothing; try again."),
    "store_unavailable": (503, "The class's store cannot be reached. Try again in a moment."),
    "store_full": (
        503,
        "The class's store is full, so nothing new is accepted. Nothing is lost. Tell the instructor.",
    ),
    "internal_error": (500, "labhour failed, through no fault of yours. The cause is in the class's logs."),
    "data_too_new": (503, "This class's data was written by a newer labhour. Upgrade labhour to open it."),
}
# Causes that have a message of their own, and share a code.
_CODES = {
    "attempt_with_staff": "attempts_exhausted",
    "store_full": "store_unavailable",
    "too_many_bytes": "too_many_calls",
}


def refusal(code: str, **details: Any) -> Refusal:
    status, message = _REFUSALS[code]
    return Refusal(_CODES.get(code, code), message, status, **details)
