"""The running robot: control loop, state machine, stop supervisor, goal socket and recording."""
