"""Simulated students, who work a lab through the routes that real ones use."""
