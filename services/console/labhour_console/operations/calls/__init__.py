"""The room, and what its calls cost."""
