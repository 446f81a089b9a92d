"""Worlds: a lab's tools, state and tasks, written in Python. `pool.Worlds` is the way in."""
