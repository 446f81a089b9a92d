"""Sessions, and the meters and queues of their calls."""
