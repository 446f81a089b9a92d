"""The gates, one to a file. Each is a pure function from parsed files to a verdict."""
