"""Guided depth super-resolution for ROS 2."""
