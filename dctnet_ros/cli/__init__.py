"""The `dctnet` command."""
