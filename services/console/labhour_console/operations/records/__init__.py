"""The ledger, transcripts and the course as a file."""
