"""The scripts that ship with modelfs, and the examples in its documents."""
