"""What an instructor writes a world with."""
