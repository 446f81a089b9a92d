"""All that was said in a session: its recording, the story that is read from it, and that story's forms."""
