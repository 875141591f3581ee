"""A node of our own on the ROS graph, whose callbacks run on a background thread."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import rclpy
from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

_POLL_S = 0.01


@contextmanager
def spinning_node(name: str, namespace: str = "/") -> Iterator[Node]:
    """The node has its own context, so it leaves signals and other users of rclpy alone."""
    context = rclpy.Context()
    context.init(args=["--ros-args", "--disable-external-lib-logs"])
    node = Node(
        f"{name}_{os.getpid()}",
        namespace=namespace,
        context=context,
        enable_rosout=False,
        start_parameter_services=False,
    )
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    done = threading.Event()

    def spin() -> None:
        while not done.is_set():
            with suppress(InvalidHandle):  # Another thread has just ended a subscription.
                executor.spin_once(timeout_sec=0.2)

    thread = threading.Thread(target=spin, name=name, daemon=True)
    thread.start()
    try:
        yield node
    finally:
        done.set()
        thread.join()
        executor.shutdown()
        node.destroy_node()
        context.shutdown()


def wait_until(condition: Callable[[], object], timeout_s: float) -> bool:
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline_s:
            return False
        time.sleep(_POLL_S)
    return True
