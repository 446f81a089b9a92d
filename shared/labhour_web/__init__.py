"""What the three HTTP services have in common."""
