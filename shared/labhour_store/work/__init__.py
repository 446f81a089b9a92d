"""Exercises, and what is handed in for them."""
