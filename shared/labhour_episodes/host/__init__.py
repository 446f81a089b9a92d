"""The processes in which a world's own code runs. `pool.Worlds` is the way in."""
