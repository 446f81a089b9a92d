"""Running a student's agent in the sandbox, for one episode of an attempt."""
