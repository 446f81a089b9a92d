"""What runs a class and rehearses it: the supervisor of `labhour serve`, and the simulated students."""
