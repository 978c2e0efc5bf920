"""Functions that run inside a framework's own Python: see support/judge.py."""
