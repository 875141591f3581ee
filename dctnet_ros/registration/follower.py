"""What the pipeline remembers of one stream: the camera's motion, fused depth and alignment."""

from collections import deque
from functools import cache

import numpy as np

from dctnet_ros.camera.calibration import Calibration
from dctnet_ros.camera.lens import Camera, Floats
from dctnet_ros.motion.fusion import Fused, Fusion
from dctnet_ros.motion.hindsight import Answered, Moment
from dctnet_ros.motion.pyramid import thumbnail
from dctnet_ros.motion.report import StreamReport
from dctnet_ros.motion.tracking import MAX_STEP_S, Stamps, Tracker
from dctnet_ros.registration.aligner import Aligner
from dctnet_ros.registration.alignment import in_color_axes_deg, too_large
from dctnet_ros.registration.keyframe import CLOCK, View
from dctnet_ros.registration.registrar import Capture, Registrar, register

_RECENT_FRAMES = 30


class Follower:
    """Call `track` for each frame, and then the other methods for that frame."""

    def __init__(self, rig: Calibration) -> None:
        self.rig = rig
        self.moment: Moment | None = None
        self._tracker = Tracker(rig)
        self._fusion: Fusion | None = None
        self._aligner: Aligner | None = None
        self._view: View | None = None
        self._followed: deque[bool] = deque(maxlen=_RECENT_FRAMES)
        self._depth_stamp_s = self._elapsed_s = 0.0

    def track(self, capture: Capture, stamps_s: Stamps) -> None:
        small, previous = thumbnail(capture.rgb), self._view
        motion = self._tracker(small, capture.depth_m, capture.noise, stamps_s)
        self._view = View(self.rig, small, capture.depth_m, motion, previous and previous.depth_m)
        self._elapsed_s, self._depth_stamp_s = stamps_s[1] - self._depth_stamp_s, stamps_s[1]
        if previous:
            self._followed.append(motion is not None)

    def align(self, is_on: bool) -> Floats:
        """From where the calibration has the depth camera at colour's instant, to where it was."""
        assert self._view
        self._aligner = (self._aligner or Aligner()) if is_on else None
        motion = self._view.motion
        if self._aligner and motion:
            self._aligner.advance(self._view, min(self._elapsed_s, MAX_STEP_S))
        correction = self._correction
        gap = motion.gap(correction[CLOCK]) if motion else np.zeros(6)
        return gap + np.pad(correction[:CLOCK], (0, 3))

    def fuse(self, capture: Capture, is_on: bool) -> Fused | None:
        assert self._view
        motion = self._view.motion if self._fusion else None
        self._fusion = (self._fusion or Fusion(self.rig.depth)) if is_on else None
        if not self._fusion:
            self.moment = None
            return None
        step, pose = (motion.step, motion.color_pose(self.rig)) if motion else (None, None)
        self.moment = Moment(self._depth_stamp_s, self.moment, pose)
        return self._fusion(capture.depth_m, step, capture.noise)

    def report(self) -> StreamReport:
        assert self._view
        motion, correction, aligner = self._view.motion, self._correction, self._aligner
        verdict = aligner and aligner.verdict
        turning = np.linalg.norm(motion.depth_path.velocity[:3]) if motion else 0.0
        rotation_deg = zip("xyz", in_color_axes_deg(correction, self.rig), strict=True)
        readout_s = self._tracker.shutter.readout_s
        figures = {
            "motion_followed_pct": f"{100 * sum(self._followed) / max(len(self._followed), 1):.0f}",
            "turn_rate_deg_s": f"{np.degrees(turning):.1f}",
            "alignment_confirmed": str(int(verdict in ("aligned", "offset"))),
            **{f"rotation_{axis}_deg": f"{angle:.2f}" for axis, angle in rotation_deg},
            "clock_offset_ms": f"{1e3 * correction[CLOCK]:.1f}",
            "depth_readout_ms": f"{1e3 * readout_s:.1f}",
        }
        problems = []
        if aligner and verdict == "too_large":
            problems.append(too_large(in_color_axes_deg(aligner.wanted, self.rig)))
        velocity = motion.color_velocity(self.rig) if motion else None
        return StreamReport(figures, problems, float(correction[CLOCK]), velocity, readout_s)

    @property
    def _correction(self) -> Floats:
        return self._aligner.correction if self._aligner else np.zeros(4)


@cache
def rehearse() -> None:
    """Compiles every loop that a stream may need, so that none stalls it later."""
    depth_m = np.full((36, 48), 2, np.float32)
    depth_m[9:27, 12:36] = 1
    lens = Camera(48, 36, (40, 0, 23.5, 0, 40, 17.5, 0, 0, 1))
    rgb = np.dstack([100 * depth_m] * 3).astype(np.uint8)
    measured = np.ones(depth_m.shape, np.uint8)
    capture = Registrar().capture(rgb, depth_m, Calibration.registered(lens))
    follower = Follower(Calibration.registered(lens))
    for time_s in np.arange(8) * MAX_STEP_S:
        follower.track(capture, (time_s, time_s))
        follower.align(True)
        follower.fuse(capture, True)
        assert follower.moment
        answered = Answered(depth_m.copy(), np.ones_like(depth_m), rgb)
        follower.moment.settle(answered, depth_m, measured, lens, 4, None)
    register(capture, np.full(6, 0.1))
