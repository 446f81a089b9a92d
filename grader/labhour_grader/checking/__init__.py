"""Running a lab's gates on a packet, the same on a laptop as on the server."""
