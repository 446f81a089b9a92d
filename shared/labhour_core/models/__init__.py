"""Models: what is said to them, what they cost, and the scripted one."""
