"""One driver per file. The file's name is the `base.driver` that selects it."""
