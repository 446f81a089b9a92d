def clamp_span(start, end, limit):
    """The length of the span from start to end, cut off at limit."""
    return min(end, start + limit) - start
