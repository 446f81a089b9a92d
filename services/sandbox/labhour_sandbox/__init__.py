"""Runs patched code. Standard library only; imports nothing else of labhour."""
