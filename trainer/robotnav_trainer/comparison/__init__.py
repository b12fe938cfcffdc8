"""`robotnav compare`: many runs, one table."""
