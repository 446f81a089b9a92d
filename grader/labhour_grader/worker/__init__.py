"""The grader service, and the job that it runs for each submission."""
