"""The formats of students' files: diffs, runs and turns."""
