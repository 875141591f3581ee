"""The back ends that run a model's graph."""
