"""The command line. Modules here import heavy packages only inside a command, so that it starts at once."""
