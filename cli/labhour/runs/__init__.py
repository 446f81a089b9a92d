"""Running a student's command in a session or an episode, and reading what it did."""
