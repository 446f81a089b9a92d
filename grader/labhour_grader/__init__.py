"""Gates, packet grading and the worker that produces verdicts."""
