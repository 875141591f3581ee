from types import SimpleNamespace

import numpy as np

from dctnet_ros.recordings import Frame
from dctnet_ros.tools.replay import scoring
from dctnet_ros.tools.replay.scoring import MOST_FRAMES, OutputSample


def kept(recorded, offered, payload=b"x", with_truth=()):
    frames = [Frame("", None, print if n in with_truth else None, (n, n)) for n in range(recorded)]
    sample = OutputSample(SimpleNamespace(frames=lambda with_truth: frames))
    for stamp in offered:
        sample.offer(stamp, payload)
    return sorted(sample.payloads)


def test_it_holds_neighbours_from_the_whole_recording_however_often_that_loops():
    stamps = kept(3200, [*range(3200)] * 2)
    assert stamps == [start + step for start in range(0, 3200, 100) for step in (0, 1)]


def test_a_short_recording_is_kept_whole_and_losses_do_not_empty_the_sample():
    assert kept(40, range(40)) == list(range(40))
    survivors = np.flatnonzero(np.random.default_rng(0).random(3200) < 0.1).tolist()
    assert len(kept(3200, survivors)) == MOST_FRAMES


def test_large_frames_are_fewer(monkeypatch):
    monkeypatch.setattr(scoring, "MOST_BYTES", 1300)
    assert len(kept(50, range(50), bytes(300))) == 4


def test_rare_truth_is_not_missed():
    assert kept(1000, range(1000), with_truth={3, 700}) == [3, 700]
