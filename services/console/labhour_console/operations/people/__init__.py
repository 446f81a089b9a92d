"""Students, staff and the LMS."""
