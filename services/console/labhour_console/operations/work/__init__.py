"""Exercises, submissions and grades."""
