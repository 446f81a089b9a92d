"""What runs on this machine, with no class."""
