import pytest

from labhour_store.records.audit import audit


@pytest.fixture
def agrees(store):
    """Asserts that the counters agree with the ledger."""

    def check():
        assert audit(store.db, store.ledger).mismatches == []

    return check
