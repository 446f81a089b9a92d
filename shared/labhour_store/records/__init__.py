"""The ledger, and the class's data as a whole."""
