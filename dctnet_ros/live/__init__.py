"""The harness on a running ROS graph."""
