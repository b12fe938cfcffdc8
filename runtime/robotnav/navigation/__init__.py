"""Scan and wheels in, velocity out. No I/O and no clock."""
