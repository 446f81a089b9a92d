"""A world's scripted model."""
