"""Offline measurement: bags, metrics, baselines, tuning and reports."""
