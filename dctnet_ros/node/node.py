"""The node: it wires the inputs to the pipeline and that to the outputs, and watches over them."""

import logging
import math
import time

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from dctnet_ros.errors import DctnetError
from dctnet_ros.node.diagnostics import IDLE, PERIOD_S, Diagnostics
from dctnet_ros.node.inlets import HAS_TF, Inlets
from dctnet_ros.node.intake import Intake
from dctnet_ros.node.log import forward_logs
from dctnet_ros.node.outlets import Outlets
from dctnet_ros.node.parameters import LIVE_PARAMETER, declare_settings, with_remapped_topics
from dctnet_ros.node.scheduler import Pipeline
from dctnet_ros.settings.files import NODE_NAME
from dctnet_ros.stream.counters import Counters
from dctnet_ros.stream.rig import MessagePair

logger = logging.getLogger(__name__)

_TICK_S = 0.1
# With no subscriber, a pair still goes through this often: it builds the engine and shows faults.
_IDLE_PERIOD_S = 1.0
_SHOW_FAILURE_S = 3.0


class DctnetNode(Node):
    """Construct it, call `start`, and spin it on one thread."""

    def __init__(self) -> None:
        super().__init__(NODE_NAME)
        forward_logs(self.get_logger())

    def start(self) -> Pipeline:
        """Raises InputError for bad parameters. The caller stops the pipeline."""
        self._settings = with_remapped_topics(self, declare_settings(self))
        counters = Counters()
        self._intake = Intake(self._settings, counters, self._submit)
        self._inlets: Inlets | None = None
        self._outlets = Outlets(self)
        self._diagnostics = Diagnostics(self, counters)
        self._submitted_s = -math.inf
        # Not ROS time, which stands still under use_sim_time until /clock comes.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_TICK_S, self._tick, clock=steady)
        self.create_timer(PERIOD_S, self._report, clock=steady)
        self._pipeline = Pipeline(self._settings, counters, self._outlets.publish)
        return self._pipeline

    def _tick(self) -> None:
        if self._pipeline.fatal:
            raise DctnetError(self._pipeline.fatal)
        if self._inlets:
            self._inlets.adapt()
            self._inlets.poll()
        elif upsample := self._pipeline.upsample:
            self._inlets = Inlets(self, self._settings, self._intake)
            topics = self._settings.topics()
            logger.info("back end %s: %s", upsample.backend.name, upsample.backend.reason)
            logger.info("listening to %s and %s", topics["rgb"], topics["depth"])

    def _submit(self, pair: MessagePair) -> None:
        if self._outlets.wanted() or time.monotonic() - self._submitted_s > _IDLE_PERIOD_S:
            self._submitted_s = time.monotonic()
            self._pipeline.submit(pair, float(self.get_parameter(LIVE_PARAMETER).value))

    def _report(self) -> None:
        recent = self._diagnostics.measure()
        upsample = self._pipeline.upsample
        if not upsample or not self._inlets:
            self._diagnostics.report(recent, "loading the model", [], self._settings.backend)
            return
        unpaired = self._intake.problems()
        missing = self._inlets.problems() or unpaired
        problems = missing + self._inlets.likely_losses() if missing else self._frame_problems()
        working = time.monotonic() - self._pipeline.finished_s < _SHOW_FAILURE_S
        idle = IDLE if working and not self._outlets.wanted() else ""
        state = upsample.backend.activity or idle
        problems += self._outlets.problems()
        self._diagnostics.report(recent, state, problems, upsample.backend.name)

    def _frame_problems(self) -> list[str]:
        problems = []
        failed_s, reason = self._pipeline.failure
        if failed_s > min(self._pipeline.finished_s, time.monotonic() - _SHOW_FAILURE_S):
            problems.append(reason)
            if "/tf_static" in reason and not HAS_TF:
                problems.append("tf2_msgs is not installed, so /tf_static can't be read")
        if not self._pipeline.calibrated:
            problems.append(
                f"no camera_info on {self._settings.topics()['rgb_info']}, so depth goes out "
                "without camera_info or points"
            )
        return problems
