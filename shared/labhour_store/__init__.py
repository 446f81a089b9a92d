"""The class's state in Redis and the blob folder. Only this package knows a Redis key; see keys.py."""

from copy import copy
from functools import cached_property
from pathlib import Path

from labhour_core.settings import Settings
from labhour_store import shown
from labhour_store.blobs.owned import Blobs
from labhour_store.blobs.transcripts import Transcripts
from labhour_store.calls.accounts import Accounts
from labhour_store.calls.admission import Ask, Call, Calls, Failure, Outcome, Settlement
from labhour_store.calls.pacing import Pacing
from labhour_store.calls.probes import Probes
from labhour_store.calls.room import Room
from labhour_store.calls.sessions import Sessions
from labhour_store.calls.spending import Spending
from labhour_store.calls.upstreams import Upstreams
from labhour_store.connection import Connection, StoreError, as_refusal
from labhour_store.ledger import Ledger
from labhour_store.people.lms import Lms
from labhour_store.people.logins import Logins
from labhour_store.people.staff import Staff
from labhour_store.people.students import Students
from labhour_store.records.migrations import migrate
from labhour_store.work.appeals import Appeals
from labhour_store.work.attempts import Attempts
from labhour_store.work.copies import Copies
from labhour_store.work.episodes import Episodes
from labhour_store.work.exercises import Exercises
from labhour_store.work.grading import Grading
from labhour_store.work.line_comments import LineComments
from labhour_store.work.marks import Marks
from labhour_store.work.regrades import Regrades
from labhour_store.work.results import Results
from labhour_store.work.submissions import Submissions
from labhour_store.work.windows import Windows

__all__ = ["Ask", "Call", "Failure", "Outcome", "Settlement", "Store", "StoreError", "as_refusal"]


class Store:
    """Any method may raise StoreError, which `as_refusal` explains."""

    def __init__(self, db: Connection, blobs: Path | None = None) -> None:
        self.db = db
        self.blobs = Blobs(db, blobs)
        self.ledger = Ledger(db)
        self.students = Students(db, self.ledger)
        self.staff = Staff(db, self.ledger)
        self.lms = Lms(db, self.ledger)
        self.logins = Logins(db)
        self.marks = Marks(db, self.ledger)
        self.appeals = Appeals(db, self.ledger)
        self.line_comments = LineComments(db, self.ledger)
        self.results = Results(db)
        self.exercises = Exercises(db, self.ledger)
        self.accounts = Accounts(db, self.ledger, self.exercises)
        self.windows = Windows(db)
        self.sessions = Sessions(db, self.students, self.exercises, self.windows)
        self.calls = Calls(db, self.sessions)
        self.pacing = Pacing(db)
        self.spending = Spending(db, self.ledger)
        self.upstreams = Upstreams(db)
        self.grading = Grading(db)
        self.submissions = Submissions(db, self.ledger, self.blobs)
        self.attempts = Attempts(db, self.ledger, self.blobs, self.grading)
        self.episodes = Episodes(db, self.ledger, self.blobs, self.attempts)
        self.transcripts = Transcripts(db, self.ledger, self.blobs)
        self.room = Room(db, self.ledger)
        self.copies = Copies(db)
        self.probes = Probes(db)
        self.regrades = Regrades(db)

    @cached_property
    def for_students(self) -> "Store":
        """The same class, less what no student may see."""
        view, secrets, db = copy(self), shown.Secrets(self.db, self.exercises), self.db
        view.for_students = view
        view.ledger = ledger = shown.ShownLedger(db)
        view.sessions = sessions = shown.ShownSessions(db, self.students, self.exercises, self.windows)
        view.episodes = shown.ShownEpisodes(db, ledger, self.blobs, self.attempts)
        view.attempts = shown.ShownAttempts(db, ledger, self.blobs, self.grading)
        view.submissions = submissions = shown.ShownSubmissions(db, ledger, self.blobs)
        view.results = results = shown.ShownResults(db)
        view.marks = marks = shown.ShownMarks(db, ledger)
        ledger.secrets = sessions.secrets = submissions.secrets = results.secrets = marks.secrets = secrets
        view.appeals = appeals = shown.ShownAppeals(db, ledger)
        appeals.secrets = secrets
        view.line_comments = line_comments = shown.ShownLineComments(db, ledger)
        line_comments.secrets = secrets
        return view

    @classmethod
    def connect(cls, url: str, blobs: Path | None = None) -> "Store":
        """Nothing is sent until the store is used."""
        return cls(Connection(url), blobs)

    @classmethod
    def open(cls, settings: Settings) -> "Store":
        return cls.connect(settings.redis_url.get_secret_value(), settings.blobs)

    def check(self) -> None:
        """Refuse unless Redis answers and its data is of this format. Older data is upgraded first."""
        try:
            migrate(self.db, self.blobs)
        except StoreError as error:
            raise as_refusal(error) from None

    def close(self) -> None:
        self.db.close()
