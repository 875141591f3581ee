"""Decides which pixels of a network's answer are safe to plan on. Start at `stages.guard`."""

from dctnet_ros.guard.labels import Label

__all__ = ["Label"]
