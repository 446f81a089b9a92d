"""Students, staff and their keys."""
