"""The built-in labs. Each is a folder of data."""
