"""Times for tests of deadlines, in milliseconds."""

CLOSES, MINUTE = 1_900_000_000_000, 60_000
DAY_MINUTES = 24 * 60
