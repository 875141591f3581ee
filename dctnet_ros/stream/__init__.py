"""From a camera's messages to the output messages, without ROS.

The node, the offline commands and the doctor all go through this, so they agree.
"""
