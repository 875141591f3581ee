"""`dctnet replay` and `dctnet demo`: the real node, measured on a recording."""
