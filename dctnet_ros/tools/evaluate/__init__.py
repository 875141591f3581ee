"""Scores the pipeline beside the baselines, on a folder or a bag."""
