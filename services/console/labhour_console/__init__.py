"""The console: the instructor's and the students' pages and their JSON routes."""
