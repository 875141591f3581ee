"""The work behind the `dctnet` commands: a folder or a file for each."""
