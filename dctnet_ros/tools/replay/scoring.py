"""Keeps a sample of what the node published, and scores it once the clock has stopped."""

from collections import Counter
from itertools import takewhile

from dctnet_ros.camera.codecs import decode_depth
from dctnet_ros.recordings import Frame, LoadedFrame, Source
from dctnet_ros.recordings.bags import deserialize
from dctnet_ros.registration.holes import Depth
from dctnet_ros.stream.health import IMAGE
from dctnet_ros.tools.evaluate.run import score_frames
from dctnet_ros.tools.evaluate.scorecard import Scorecard
from dctnet_ros.tools.evaluate.summary import Summary

MOST_FRAMES = 64
MOST_BYTES = 256 << 20
_NEIGHBOURS = 2  # Flicker needs two frames in a row.


class OutputSample:
    """The first two outputs in each of several equal parts of the recording.

    With truth, only the frames that have it count. Unless `is_wanted`, nothing is kept.
    """

    def __init__(self, source: Source, is_wanted: bool = True) -> None:
        self.payloads: dict[int, bytes] = {}
        """Serialized images, by stamp."""
        self._source = source
        frames = source.frames(with_truth=True) if is_wanted else ()
        stamps = [(each.stamps_ns[0], bool(each.load_truth)) for each in frames if each.stamps_ns]
        eligible = [stamp for stamp, has_truth in stamps if has_truth] or dict(stamps)
        self._places = {stamp: place for place, stamp in enumerate(dict.fromkeys(eligible))}
        self._kept_by_part: Counter[int] = Counter()
        self._published: set[int] = set()

    def offer(self, stamp_ns: int, payload: bytes) -> None:
        self._published.add(stamp_ns)
        if stamp_ns not in self._places or stamp_ns in self.payloads:
            return
        parts = max(min(MOST_FRAMES, MOST_BYTES // len(payload)) // _NEIGHBOURS, 1)
        part = self._places[stamp_ns] * parts // len(self._places)
        if self._kept_by_part[part] < _NEIGHBOURS:
            self._kept_by_part[part] += 1
            self.payloads[stamp_ns] = payload

    def score(self) -> Summary:
        """The published frames go through the pipeline again, to place their measurements.

        With the lost frames too, it would estimate the camera's motion unlike the node.
        """
        source, unscored = self._source, dict(self.payloads)
        if not unscored:
            return Summary(Scorecard(source.settings, 0))

        def published(loaded: LoadedFrame, _: object) -> tuple[Depth, bool] | None:
            payload = unscored.pop(_stamp_ns(loaded.frame), None)
            return (decode_depth(deserialize(payload, IMAGE)), True) if payload else None

        recorded = takewhile(lambda _: unscored, source.frames(with_truth=True))
        frames = source.load(frame for frame in recorded if _stamp_ns(frame) in self._published)
        return score_frames(source, source.settings.upsampler(), frames, published, len(unscored))


def _stamp_ns(frame: Frame) -> int:
    return frame.stamps_ns[0] if frame.stamps_ns else 0
