"""Runs students' patches and agents. Standard library only; imports nothing else of labhour."""
