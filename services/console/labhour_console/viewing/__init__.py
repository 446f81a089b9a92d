"""Students' files, made fit to put in a page. Nothing here reads the store or knows who is looking."""
