"""Starts the node on a private graph, plays it a bag, and measures it."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from dctnet_ros.errors import DctnetError, InputError
from dctnet_ros.node.large_images import tune_process
from dctnet_ros.recordings import BagSource
from dctnet_ros.settings import Settings
from dctnet_ros.stream.counters import DROPPED, PUBLISHED, stage_ms_between
from dctnet_ros.stream.rig import MessagePair
from dctnet_ros.tools.progress import progress
from dctnet_ros.tools.replay.measurement import Measurement
from dctnet_ros.tools.replay.node_process import NodeProcess, running_node
from dctnet_ros.tools.replay.player import DIAGNOSTICS_TOPIC, Listener, Player
from dctnet_ros.tools.ros_graph.background_node import spinning_node, wait_until
from dctnet_ros.tools.ros_graph.isolation import private_graph

logger = logging.getLogger(__name__)

_START_TIMEOUT_S = 300.0
_FIRST_FRAME_TIMEOUT_S = 1800.0  # It may include an engine build.
_STATUS_TIMEOUT_S = 30.0
_USAGE_PERIOD_S = 0.25
_WARM_UP_LATER_BY_S = 3600
_WARM_UP_CANDIDATES = 30
_WARM_UP_FAILURES = 3
_DRAIN_S = 2.0
_LONGEST_DRAIN_S = 60.0  # The frame that was timed may have waited for an engine.


def measure(
    source: BagSource, rate: float, loops: int, on_output: Callable[[int, bytes], None]
) -> Measurement:
    settings = _node_settings(source)
    with ExitStack() as stack:
        namespace = stack.enter_context(private_graph())
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="dctnet-replay-")))
        tune_process()
        ours = stack.enter_context(spinning_node("dctnet_replay", namespace))
        listener, player = Listener(ours), Player(ours, source, settings.topics())
        first_pair = _first_usable_pair(source)
        settings.save(scratch / "params.yaml")
        remaps = {"__ns": namespace, "/diagnostics": DIAGNOSTICS_TOPIC, "/tf_static": "tf"}
        node = stack.enter_context(running_node(scratch / "params.yaml", remaps, scratch / "log"))
        session = _Session(node, player, listener, settings.sync_tolerance_s)
        session.start(first_pair)
        listener.on_output = on_output
        with progress("replaying", loops * source.expected_frames()) as bar:
            return session.play(rate, loops, bar.update)


def _node_settings(source: BagSource) -> Settings:
    """The bag's topics are played under the default names, and its TF becomes a parameter."""
    defaults = Settings()
    return replace(
        source.settings,
        camera="",
        rgb_topic=defaults.rgb_topic,
        depth_topic=defaults.depth_topic,
        rgb_info_topic="",
        depth_info_topic="",
        extrinsics=source.extrinsics(),
    )


def _first_usable_pair(source: BagSource) -> MessagePair | None:
    pairs = (each.pair for _, pairs in source.walk(()) for each in pairs)
    for pair in islice(pairs, _WARM_UP_CANDIDATES):
        with suppress(InputError):
            pair.decode()
            return pair
    return None


class _Session:
    def __init__(
        self, node: NodeProcess, player: Player, listener: Listener, tolerance_s: float
    ) -> None:
        self._node, self._player, self._listener = node, player, listener
        self._tolerance_s = tolerance_s
        self._drain_s = _DRAIN_S
        self._result = Measurement()

    def start(self, first_pair: MessagePair | None) -> None:
        if not self._wait(self._player.is_heard, _START_TIMEOUT_S):
            raise DctnetError(f"the node did not subscribe within {_START_TIMEOUT_S:.0f} s")
        if first_pair:
            self._warm_up(first_pair)
        if outputs := self._listener.outputs:
            self._result.first_frame_s = outputs[0].at_s - self._node.started_s

    def play(self, rate: float, loops: int, on_frame: Callable[[], object]) -> Measurement:
        result = self._result
        warm_up_frames = len(self._listener.outputs)
        before = self._counters(warm_up_frames)
        self._listener.outputs.clear()
        result.usage.append(self._node.usage())
        player_cpu_s = time.process_time()
        for _ in range(loops):
            self._play_once(rate, on_frame)
        result.player_cpu_s = time.process_time() - player_cpu_s
        result.usage.append(self._node.usage())
        after = self._counters(warm_up_frames + result.frames_out)
        result.account_for_losses(before, after)
        result.stage_ms = stage_ms_between(before, after)
        result.backend = self._listener.status.backend
        result.node_log = self._node.log_lines()
        return result

    def _warm_up(self, pair: MessagePair) -> None:
        """Send one pair, ever more patiently, until the last one sent comes back: none is left."""
        patience_s, later_by_s = 0.1, _WARM_UP_LATER_BY_S
        while patience_s < _FIRST_FRAME_TIMEOUT_S / 2 and self._failures() < _WARM_UP_FAILURES:
            sent_s, stamp = time.monotonic(), self._player.send_pair(pair, later_by_s)
            if self._wait(partial(self._listener.has_heard, stamp), patience_s):
                self._drain_s += min(3 * (time.monotonic() - sent_s), _LONGEST_DRAIN_S)
                return
            patience_s, later_by_s = 2 * patience_s, later_by_s + 1
            if patience_s > _DRAIN_S:
                logger.info("waiting for the node: %s", self._listener.status.message)

    def _failures(self) -> float:
        counters = self._listener.status.counters
        causes = ("no_calibration", "bad_input", "backend")
        return sum(counters.get(DROPPED + cause, 0) for cause in causes)

    def _play_once(self, rate: float, on_frame: Callable[[], object]) -> None:
        """Each pass ends before the next begins, since both use the same stamps."""
        result, listener = self._result, self._listener
        sent = self._player.play(rate, on_frame, self._watch)
        pairs = sent.pairs(self._tolerance_s)
        if not listener.status.is_ok:
            result.node_message = listener.status.message
        if pairs:
            self._wait(partial(listener.has_heard, pairs[-1].stamp_ns), self._drain_s)
        outputs = listener.outputs[:]
        del listener.outputs[: len(outputs)]
        result.add_pass(sent, pairs, outputs)

    def _counters(self, published: int) -> dict[str, float]:
        """The node's totals, from a report that is newer than this call."""
        stale = self._listener.status

        def is_fresh() -> bool:
            status = self._listener.status
            return status is not stale and status.counters[PUBLISHED] >= published

        if not self._wait(is_fresh, _STATUS_TIMEOUT_S):
            raise DctnetError("the node has stopped publishing its diagnostics")
        return self._listener.status.counters

    def _watch(self) -> None:
        self._node.check_running()
        usage = self._result.usage
        if usage and time.monotonic() - usage[-1].at_s > _USAGE_PERIOD_S:
            usage.append(self._node.usage())

    def _wait(self, condition: Callable[[], object], timeout_s: float) -> bool:
        def is_met() -> object:
            self._watch()
            return condition()

        return wait_until(is_met, timeout_s)
