"""What is kept in files beside Redis."""
