"""The labhour command."""
