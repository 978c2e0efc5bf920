"""The commands that need no mount."""
