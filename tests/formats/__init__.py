"""What is particular to one format, by mount and by command."""
