"""Everything that runs on the robot."""
