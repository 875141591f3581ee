"""The node: it wires the inputs to the worker and that to the outputs, and watches over them."""

import argparse
import logging
import math
import re
import threading
import time

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import remove_ros_args

from dctnet_ros.errors import DctnetError, InputError, one_line
from dctnet_ros.node.diagnostics import IDLE, PERIOD_S, Diagnostics, forward_logs
from dctnet_ros.node.inlets import Inlets
from dctnet_ros.node.intake import Intake
from dctnet_ros.node.outlets import Outlets
from dctnet_ros.node.parameters import Parameters
from dctnet_ros.node.worker import Worker
from dctnet_ros.settings.files import NODE_NAME
from dctnet_ros.stream.counters import Counters
from dctnet_ros.stream.rig import MessagePair

logger = logging.getLogger(__name__)

_TICK_S = 0.1
# With no subscriber, a pair still goes through this often: it builds the engine and shows faults.
_IDLE_PERIOD_S = 1.0
_STOP_TIMEOUT_S = 2.0
_USAGE = "dctnet_node [--ros-args [-p camera:=PRESET] [-p NAME:=VALUE] [--params-file FILE]]"


def run(interrupted: threading.Event) -> None:
    """Start ROS, spin the node, and take both down in order."""
    try:
        argparse.ArgumentParser("dctnet_node", _USAGE).parse_args(remove_ros_args()[1:])
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = DctnetNode()
    except (RuntimeError, ValueError) as error:  # Its parser's errors, with C source positions.
        reason = re.sub(r", at \S+:\d+", "", one_line(error))
        raise InputError(f"ROS can't start: {reason}") from error
    executor = SingleThreadedExecutor()
    worker = None
    try:
        worker = node.start()
        executor.add_node(node)
        while not interrupted.is_set():
            executor.spin_once()  # The node's timers end each wait.
    except DctnetError as error:
        logger.error("%s", error)
        raise
    finally:
        if worker:
            worker.stop(_STOP_TIMEOUT_S)
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown()


class DctnetNode(Node):
    """Construct it, call `start`, and spin it on one thread."""

    def __init__(self) -> None:
        super().__init__(NODE_NAME)
        forward_logs(self.get_logger())

    def start(self) -> Worker:
        """Raises InputError for bad parameters. The caller stops the worker."""
        settings = Parameters(self, lambda changed: self._intake.configure(changed)).settings
        counters = Counters()
        self._intake: Intake = Intake(settings, counters, self._submit)
        self._inlets: Inlets | None = None
        self._outlets = Outlets(self)
        self._diagnostics = Diagnostics(self, counters)
        self._submitted_s = -math.inf
        # Not ROS time, which stands still under use_sim_time until /clock comes.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_TICK_S, self._tick, clock=steady)
        self.create_timer(PERIOD_S, self._report, clock=steady)
        self._worker = Worker(settings, counters, self._outlets.publish)
        return self._worker

    def _tick(self) -> None:
        if self._worker.fatal:
            raise DctnetError(self._worker.fatal)
        if self._inlets:
            stream = self._worker.stream
            self._intake.pairer.clock_offset_s = stream.clock_offset_s if stream else 0.0
            self._inlets.adapt()
            self._inlets.poll()
        elif upsample := self._worker.upsample:
            self._inlets = Inlets(self, self._intake)
            topics = self._intake.rig.settings.topics()
            logger.info("back end %s: %s", upsample.backend.name, upsample.backend.reason)
            logger.info("listening to %s and %s", topics["rgb"], topics["depth"])

    def _submit(self, pair: MessagePair) -> None:
        if self._outlets.wanted() or time.monotonic() - self._submitted_s > _IDLE_PERIOD_S:
            self._submitted_s = time.monotonic()
            self._worker.submit(pair)

    def _report(self) -> None:
        worker, upsample = self._worker, self._worker.upsample
        if not upsample or not self._inlets:
            self._diagnostics.report("loading the model", [], self._intake.rig.settings.backend, {})
            return
        silent, timing = self._inlets.problems(), self._intake.problems()
        losses = self._inlets.likely_losses() if silent or timing else []
        frames = worker.problems() if worker.is_working or not silent else []
        problems = silent + timing + losses + frames + self._inlets.tf_problems()
        idle = IDLE if worker.is_working and not self._outlets.wanted() else ""
        self._diagnostics.report(
            upsample.backend.activity or idle,
            problems + self._outlets.problems(),
            upsample.backend.name,
            worker.stream.figures if worker.stream else {},
        )
