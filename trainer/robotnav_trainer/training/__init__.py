"""One training run: its settings, loop and folder."""
