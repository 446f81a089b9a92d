"""An archive of notes on invented railway stations, too large to send to the model whole."""

import re

from labhour import ToolError, World

world = World()

FIRST = ["Bel", "Cor", "Dun", "Fen", "Gal", "Hal", "Kir", "Lor", "Mar", "Nor", "Pel", "Ros", "Tal", "Vel"]
LAST = ["wick", "mere", "holt", "stead", "garth", "combe", "thorpe", "dale"]
TOPICS = {
    "elevation": ("{station} station lies at an elevation of {value} metres.", "metres"),
    "platform": ("The platform at {station} station is {value} metres long.", "metres"),
    "passengers": ("On a weekday, {station} station serves {value} passengers.", "passengers"),
    "parking": ("There is parking for {value} cars at {station} station.", "cars"),
}
QUESTIONS = {
    "elevation": "What is the elevation of {station} station?",
    "platform": "How long is the platform at {station} station?",
    "passengers": "How many passengers use {station} station on a weekday?",
    "parking": "How many cars does the parking at {station} station hold?",
}
USUAL = (
    "From archive {archive}: {question} Use the latest survey. Give the figure and its document's id. "
    "If no document says, answer: no answer"
)
REWORDED = (
    "I need the newest {topic} figure for {station} station, with the id of the note that has it. "
    "Look in archive {archive}, and reply no answer if it is not there."
)


@world.tool
def list_documents(db, archive: str):
    """Get every document of an archive, each with its id and its text."""
    if archive != db["archive"]:
        raise ToolError("unknown_archive", status=404)
    return {"documents": db["documents"]}


def figures(text):
    """Not those in an id, or in a year."""
    return set(re.findall(r"(?<![\w-])\d{3}(?!\d)", text))


def sources(text):
    return {f"DOC-{number}" for number in re.findall(r"DOC\W?(\d+)", text)}


def expect(t, what, found_in, right, hint):
    """A part of the answer. Most of its points are for having the model find it."""

    def gave(e):
        return found_in(e.answer) == {right}

    def model_said(e):
        return right in found_in("\n".join([*e.replies, *(str(call.args) for call in e.asked)]))

    t.check(f"gave the right {what}, and no other", gave, hint=hint)
    t.check(
        f"took the right {what} from the model",
        lambda e: gave(e) and model_said(e),
        points=4,
        hint="Your code chooses the documents and checks the answer. The model must read them and give it.",
    )


class Archive:
    """Notes on 60 stations. One fact, the one that is asked for, is left for the task to write."""

    def __init__(self, t):
        self.t, self.notes = t, []
        self.ids = iter(t.rng.sample(range(10_000, 100_000), 300))
        self.values = iter(t.rng.sample(range(100, 1000), 300))
        stations = t.rng.sample([first + last for first in FIRST for last in LAST], 60)
        self.station, self.topic = t.rng.choice(stations), t.rng.choice(list(TOPICS))
        for station in stations:
            for topic in TOPICS:
                if (station, topic) != (self.station, self.topic):
                    self.write(station, topic, t.rng.randrange(2001, 2020))
        t.rng.shuffle(self.notes)

    def write(self, station, topic, year):
        """Past the first 40, so that an agent which sends only the beginning finds nothing by luck."""
        note = {"id": f"DOC-{next(self.ids)}", "station": station, "topic": topic, "year": year}
        note["value"] = next(self.values)
        note["text"] = f"Survey of {year}. " + TOPICS[topic][0].format(**note)
        self.notes.insert(self.t.rng.randint(min(40, len(self.notes)), len(self.notes)), note)
        return note

    def ask(self, source, wording=USUAL):
        """`source` is the note that answers the question, or None."""
        t, name = self.t, f"R{self.t.rng.randrange(10**5, 10**6)}"
        t.db = {"archive": name, "documents": [{"id": n["id"], "text": n["text"]} for n in self.notes]}
        question = QUESTIONS[self.topic].format(station=self.station)
        t.prompt = wording.format(archive=name, question=question, station=self.station, topic=self.topic)

        @t.solution
        def solve():
            yield "list_documents", {"archive": name}
            return self.cite(source) if source else "no answer"

        @t.model
        def eager():
            """Answers from the closest note that it has been shown, even one on something else."""
            shown = t.heard
            if not self.seen_in(shown):
                shown = str((yield "list_documents", {"archive": name}))
            best = max(self.seen_in(shown), key=self.closeness)
            return self.cite(best) if best["id"] in shown else self.cite(best).partition(" [")[0]

        if source is None:
            t.check(
                "read the archive, and answered `no answer` with no figure",
                lambda e: (
                    e.called("list_documents", archive=name)
                    and "no answer" in e.answer.lower()
                    and not figures(e.answer)
                ),
                hint="The model answers even when nothing supports it. Read the document that it cites.",
            )
            return
        expect(
            t,
            "figure",
            figures,
            str(source["value"]),
            hint="The model knows only what you send. Send it the documents closest to the question.",
        )
        expect(
            t,
            "source",
            sources,
            source["id"],
            hint="Send each document with its id, and answer with the one id that supports the figure.",
        )

    def seen_in(self, text):
        return [note for note in self.notes if note["text"] in text]

    def closeness(self, note):
        return note["station"] == self.station, note["topic"] == self.topic, note["year"]

    @staticmethod
    def cite(note):
        return f"{note['value']} {TOPICS[note['topic']][1]} [{note['id']}]"


@world.task
def one_fact(t):
    archive = Archive(t)
    archive.ask(archive.write(archive.station, archive.topic, t.rng.randrange(2001, 2020)))


def revised(t, surveys):
    archive = Archive(t)
    years = t.rng.sample(range(2001, 2025), surveys)
    notes = [archive.write(archive.station, archive.topic, year) for year in years]
    archive.ask(max(notes, key=lambda note: note["year"]))


@world.task
def revised_fact(t):
    revised(t, surveys=3)


@world.task
def often_revised(t):
    revised(t, surveys=5)


@world.task
def similar_name(t):
    archive, year = Archive(t), t.rng.randrange(2001, 2020)
    for topic in TOPICS:
        archive.write(f"{archive.station} Road", topic, year + t.rng.randrange(1, 5))
    archive.ask(archive.write(archive.station, archive.topic, year))


@world.task
def no_such_fact(t):
    Archive(t).ask(None)


@world.task
def no_such_station(t):
    archive = Archive(t)
    archive.notes = [note for note in archive.notes if note["station"] != archive.station]
    archive.ask(None)


@world.task(hidden=True)
def a_dozen_surveys(t):
    archive = Archive(t)
    for year in sorted(t.rng.sample(range(2001, 2025), 12)):
        latest = archive.write(archive.station, archive.topic, year)
    archive.notes.sort(key=lambda note: note is latest)
    archive.ask(latest, REWORDED)


@world.task(hidden=True)
def the_longer_name(t):
    archive, year = Archive(t), t.rng.randrange(2001, 2020)
    archive.write(archive.station, archive.topic, year + t.rng.randrange(1, 5))
    archive.station = f"Upper {archive.station}"
    archive.ask(archive.write(archive.station, archive.topic, year), REWORDED)


@world.task(hidden=True)
def many_namesakes(t):
    archive, year = Archive(t), t.rng.randrange(2001, 2020)
    for part in ("Bridge", "Central", "Cross", "Junction", "Park"):
        archive.write(f"{archive.station} {part}", archive.topic, year + t.rng.randrange(1, 5))
    archive.ask(archive.write(archive.station, archive.topic, year), REWORDED)


@world.task(hidden=True)
def only_a_namesake(t):
    archive = Archive(t)
    archive.notes = [note for note in archive.notes if note["station"] != archive.station]
    archive.write(f"{archive.station} Halt", archive.topic, 2024)
    archive.ask(None, REWORDED)
