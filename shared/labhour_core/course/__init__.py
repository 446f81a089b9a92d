"""Who is in a course, and what its exercises allow."""
