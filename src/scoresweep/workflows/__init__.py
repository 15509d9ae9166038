"""One folder for each command: its question, computation, JSON and public result."""
