"""The fixture tool server."""
