"""A lab's files, and the files that a student hands in."""
