"""The class's state in Redis and the blob folder. Only this package knows a Redis key; see keys.py."""

from pathlib import Path

from labhour_core.settings import Settings
from labhour_store.accounts import Accounts
from labhour_store.attempts import Attempts
from labhour_store.blobs import Blobs
from labhour_store.calls import Ask, Call, Calls, Ending, Failure, Outcome
from labhour_store.connection import Connection, StoreError, as_refusal
from labhour_store.copies import Copies
from labhour_store.episodes import Episodes
from labhour_store.exercises import Exercises
from labhour_store.grading import Grading
from labhour_store.lanes import Lanes
from labhour_store.ledger import Ledger
from labhour_store.lms import Lms
from labhour_store.logins import Logins
from labhour_store.marks import Marks
from labhour_store.migrations import migrate
from labhour_store.probes import Probes
from labhour_store.results import Results
from labhour_store.room import Room
from labhour_store.sessions import Sessions
from labhour_store.spending import Spending
from labhour_store.staff import Staff
from labhour_store.students import Students
from labhour_store.submissions import Submissions
from labhour_store.transcripts import Transcripts
from labhour_store.upstreams import Upstreams
from labhour_store.windows import Windows

__all__ = ["Ask", "Call", "Ending", "Failure", "Outcome", "Store", "StoreError", "as_refusal"]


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
        self.results = Results(db)
        self.exercises = Exercises(db, self.ledger)
        self.accounts = Accounts(db, self.ledger)
        self.windows = Windows(db)
        self.sessions = Sessions(db, self.students, self.exercises, self.windows)
        self.calls = Calls(db, self.sessions)
        self.lanes = Lanes(db)
        self.spending = Spending(db, self.ledger)
        self.upstreams = Upstreams(db)
        self.grading = Grading(db)
        self.submissions = Submissions(db, self.ledger, self.grading, self.blobs)
        self.episodes = Episodes(db, self.ledger, self.blobs)
        self.attempts = Attempts(db, self.ledger, self.blobs, self.grading)
        self.transcripts = Transcripts(db, self.ledger, self.blobs)
        self.room = Room(db, self.ledger)
        self.copies = Copies(db)
        self.probes = Probes(db)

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
