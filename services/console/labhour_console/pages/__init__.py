"""The pages for browsers. They hold no rule of their own: each calls the operations that the command does."""

from flask import Flask

from labhour_console.pages import (
    appeals,
    board,
    copies,
    doctor,
    exercises,
    files,
    finals,
    gradebook,
    leaderboard,
    lms,
    login,
    marking,
    overview,
    regrade,
    results,
    room,
    roster,
    runs,
    spend,
    staff,
    student,
    submissions,
    transcript,
    work,
)
from labhour_console.pages.lti import lti
from labhour_console.pages.protection import protect
from labhour_console.pages.templating import prepare_templates
from labhour_core.settings import Settings

_MODULES = (
    login,
    exercises,
    overview,
    runs,
    results,
    roster,
    staff,
    lms,
    room,
    board,
    student,
    gradebook,
    regrade,
    finals,
    appeals,
    leaderboard,
    spend,
    copies,
    doctor,
    work,
    submissions,
    transcript,
    files,
    marking,
)


def add_pages(app: Flask, settings: Settings) -> None:
    protect(app, settings)
    prepare_templates(app)
    app.register_blueprint(lti)
    for module in _MODULES:
        for page in module.PAGES:
            page.add_to(app)
