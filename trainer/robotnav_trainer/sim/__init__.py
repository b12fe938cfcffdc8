"""The simulator: worlds, batched stepping and virtual devices. It needs no torch."""
