"""Everything that runs on the workstation."""
