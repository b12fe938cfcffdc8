"""Twins of the real devices, which speak their bytes on pseudo-terminals and loopback sockets."""
