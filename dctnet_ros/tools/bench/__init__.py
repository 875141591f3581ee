"""`dctnet bench`: speed and memory on this machine, beside the peers'."""
