"""What every part of labhour shares: its words as types, labs, settings and the store."""
