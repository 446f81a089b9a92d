"""`labhour serve`: the stack as local processes."""
