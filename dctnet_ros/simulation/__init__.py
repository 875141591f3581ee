"""Procedural scenes and sensor models, for training, tests and the demo."""
