"""Starts ROS, spins the node, and takes both down in order."""

import argparse
import re
import threading

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import remove_ros_args

from dctnet_ros.errors import InputError
from dctnet_ros.node.node import DctnetNode

_STOP_TIMEOUT_S = 2.0
_USAGE = "dctnet_node [--ros-args [-p camera:=PRESET] [-p NAME:=VALUE] [--params-file FILE]]"


def run(interrupted: threading.Event) -> None:
    try:
        argparse.ArgumentParser("dctnet_node", _USAGE).parse_args(remove_ros_args()[1:])
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = DctnetNode()
    except (RuntimeError, ValueError) as error:  # Its parser's errors, with C source positions.
        reason = re.sub(r", at \S+:\d+", "", " ".join(str(error).split()))
        raise InputError(f"ROS can't start: {reason}") from error
    executor = SingleThreadedExecutor()
    pipeline = None
    try:
        pipeline = node.start()
        executor.add_node(node)
        while not interrupted.is_set():
            executor.spin_once()  # The node's timers end each wait.
    finally:
        if pipeline:
            pipeline.stop(_STOP_TIMEOUT_S)
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown()
