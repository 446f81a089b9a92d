"""What the stack saw, and what it made of it: events, findings and grades."""
