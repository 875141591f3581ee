from types import SimpleNamespace

import numpy as np
import pytest

from dctnet_ros.recordings import Frame, open_source
from dctnet_ros.recordings.bags.messages import serialize
from dctnet_ros.recordings.camera_bag import header_fields
from dctnet_ros.settings import Settings
from dctnet_ros.simulation.demo_scene import demo_rig
from dctnet_ros.stream.health import IMAGE
from dctnet_ros.stream.outputs import image_fields
from dctnet_ros.tools.evaluate.fidelity import SensorFrame
from dctnet_ros.tools.replay import scoring
from dctnet_ros.tools.replay.demo_bag import write_demo_bag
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


def test_a_node_that_lost_frames_is_held_against_its_own_registration(tmp_path):
    write_demo_bag(tmp_path / "bag", demo_rig((320, 240), (80, 60)), 16, with_truth=False)
    with open_source(tmp_path / "bag", Settings()) as source:
        sample, upsample, erased_pct = OutputSample(source), Settings().upsampler(), []
        for loaded, prepared in source.prepare(upsample, list(source.load(source.frames()))[::5]):
            stamp_ns, depth_m = loaded.frame.stamps_ns[0], upsample.refine(prepared).depth_m
            fields = {"header": header_fields(stamp_ns, "rgb"), **image_fields(depth_m, "32FC1")}
            sample.offer(stamp_ns, bytes(serialize(fields, IMAGE)))
            own = prepared.unfused()
            scores = SensorFrame(own.depth_m, own.magnification, own.noise).score(depth_m)
            erased_pct.append(scores["erased_pct"])
        figures = sample.score().card.figures()
    assert figures["frames"] == 4
    assert figures["erased_pct"] == pytest.approx(np.mean(erased_pct), abs=0.001)
