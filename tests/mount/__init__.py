"""Tests through the binary and real mounts."""
