"""The room during class."""
