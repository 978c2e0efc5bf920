"""What the tests share: the binary, mounts, models and the real frameworks."""
