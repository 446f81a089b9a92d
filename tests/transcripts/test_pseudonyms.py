"""What an export for others takes out of a transcript, and what it leaves."""

import json

import pytest

from labhour.printing.pseudonyms import Known, Pseudonyms
from labhour_console.course import Course
from labhour_console.operations.people import roster
from labhour_console.operations.records.transcripts import list_transcripts
from labhour_core.course.people import Principal
from labhour_core.settings import Settings
from labhour_store.work.labs import Labs

CLASS = Pseudonyms(
    [
        Known("<jane>", ["7301", "Jane Doe", "jd4@example.edu", "jd4"], ["Jane Doe"]),
        Known("<zoe>", ["7302", "Núñez-Roy, Zoë"], ["Núñez-Roy, Zoë"]),
        Known("<will>", ["7303", "Will Young", "will@example.edu", "will"], ["Will Young"]),
        Known("<bo>", ["7304", "Bo Li"], ["Bo Li"]),
        Known("<other>", ["7305", "Jane Roy"], ["Jane Roy"]),
        Known("<wang>", ["7306", "王小明"], ["王小明"]),
        Known("<ivan>", ["7307", "Иван O'Brien"], ["Иван O'Brien"]),
    ]
)


def hidden(value):
    return CLASS.hidden(value, "<jane>", "5e55", "<jane>-001")


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("I am Jane.", "I am <jane>."),
        ("hi im jane", "hi im <jane>"),
        ("Doe Jane; DOE, Jane; Jane Doe", "<jane>; <jane>; <jane>"),
        ("Roy Jane, and Ms Roy", "<other>, and Ms a-student"),
        ("jane_doe.py janedoe; JaneAgent Janes-MacBook", "<jane>.py <jane>; <jane>Agent <jane>-MacBook"),
        ("7301_lab.txt by jd4, jd4@example.edu", "<jane>_lab.txt by <jane>, <jane>"),
        ("Zoe Nunez, or Zoe\u0308", "<zoe>, or <zoe>"),
        (json.dumps("Dear\nZoë and\tJane, 王小明"), r'"Dear\n<zoe> and\t<jane>, <wang>"'),
        ("Ask Will, or young will", "Ask <will>, or <will>"),
        ("Bo and li bo", "<bo> and <bo>"),
        ("我是王小明。小明和Jane", "我是<wang>。<wang>和<jane>"),
        ("иван; obrien; O\u2019Brien", "<ivan>; <ivan>; <ivan>"),
        ('File "/home/kitty99/agent.py"', 'File "/home/<jane>/agent.py"'),
        ("kitty99@laptop:/Users/kitty99$ ls", "<jane>@laptop:/Users/<jane>$ ls"),
        (r"C:\Users\Kit Kat\Desktop and c:/users/kit/x", r"C:\Users\<jane>\Desktop and c:/users/<jane>/x"),
        (json.dumps(r"C:\Users\Kit Kat\new"), json.dumps(r"C:\Users\<jane>\new")),
        ("cd /home/user and tell the user", "cd /home/<jane> and tell the user"),
        ("Session 5e55 of <jane>", "Session <jane>-001 of <jane>"),
    ],
)
def test_a_student_is_not_named(typed, shown):
    assert hidden(typed) == shown


@pytest.mark.parametrize(
    "text", ["It will do for the young.", "It does, doesn't it?", "<li>Janet</li>", "17301 GET /users/42"]
)
def test_other_words_stay(text):
    assert hidden(text) == text


def test_a_tools_arguments_are_searched_whatever_they_are_called():
    arguments = {"source": "/home/kit/a.py", "type": "Jane", "Jane": 1, "Doe": 2}
    assert hidden({"source": "agent", "arguments": arguments}) == {
        "source": "agent",
        "arguments": {"source": "/home/<jane>/a.py", "type": "<jane>", "<jane>": 1, "<jane>'": 2},
    }


def test_all_that_the_roster_calls_a_student_is_known(store, cast, tmp_path):
    course = Course(Settings(key="k" * 20), store, Labs(store, tmp_path), Principal.owner())
    cast.exercise()
    roster.import_roster(course, b"id,first name,last name,login,email\n71,Katherine,Orr,ko5,kit@example.edu")
    roster.import_roster(course, b"id,name\n71,Kate Orr")
    [one] = list_transcripts(course, exercise="ex")
    names = Pseudonyms([Known("X", one.own_words, one.names)])
    assert names.hidden("Katherine; Kate; ko5; kit; 71", "X", "5e55", "") == "X; X; X; X; 71"
