"""Simulated students, who work the built-in labs through the routes that real ones use."""
