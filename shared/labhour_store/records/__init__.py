"""The class's data as a whole: audit, backups, erasure and migrations."""
