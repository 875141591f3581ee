"""`dctnet tune`: a camera's alignment and λ gain, from a recording."""
