"""Tests of the installed files, in a mount namespace that hides them from this machine."""
