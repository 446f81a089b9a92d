"""Attempts and episodes in a world, with no Redis and no Flask."""
