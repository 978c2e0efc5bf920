"""What scripts may rely on."""
