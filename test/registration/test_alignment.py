import numpy as np
import pytest
from camera.raycast import ROOM, lens, rig, sensed_depth, true_depth

from dctnet_ros.registration.alignment import measure_alignment
from dctnet_ros.simulation.scenes import draw_scene
from dctnet_ros.simulation.sensor import Sensor

GOOD = Sensor()
POOR = Sensor(magnification=2.67, grown=1, ragged=0.5, blur=0.7, correlated_noise=0.01)


@pytest.fixture(scope="module")
def scenes():
    rng = np.random.default_rng(1)
    return [draw_scene(rng, 384) for _ in range(6)]


def recorded(scenes, offset_px, sensor=GOOD):
    """Frames whose depth needs `offset_px` to meet their colour."""
    rng, back = np.random.default_rng(0), (-offset_px[1], -offset_px[0])
    return [(rgb, sensor.measure(np.roll(z, back, (0, 1)), rng), None) for rgb, z in scenes]


@pytest.mark.parametrize("sensor", [GOOD, POOR], ids=["good", "poor"])
@pytest.mark.parametrize("offset_px", [(4, 0), (-8, 6)])
def test_an_offset_is_found(scenes, sensor, offset_px):
    alignment = measure_alignment(recorded(scenes, offset_px, sensor))
    assert alignment.finding == "offset"
    assert alignment.offset_px == pytest.approx(offset_px, abs=1)


def test_it_adds_to_the_offset_in_use_and_then_rests(scenes):
    frames = recorded(scenes, (-8, 6))
    first = measure_alignment(frames, (-8, 0))
    assert first.change_px == pytest.approx((0, 6), abs=1)
    assert first.offset_px == pytest.approx((-8, 6), abs=1)
    second = measure_alignment(frames, first.offset_px)
    assert (second.finding, second.offset_px) == ("aligned", first.offset_px)


def test_fat_edges_are_not_an_offset(scenes):
    assert measure_alignment(recorded(scenes, (0, 0), POOR)).offset_px == (0, 0)


def test_weak_evidence_changes_nothing(scenes):
    frames = recorded(scenes, (6, -4))
    mismatched = [(a[0], b[1], None) for a, b in zip(frames, frames[::-1], strict=True)]
    cases = {
        "one frame": frames[:1],
        "no frame": [],
        "no light": [(rgb * 0, depth, None) for rgb, depth, _ in frames[:3]],
        "no edges": [(rgb, np.ones_like(depth), None) for rgb, depth, _ in frames[:3]],
        "no depth": [(rgb, depth * 0, None) for rgb, depth, _ in frames[:3]],
        "tiny": [(rgb[:4, :4], depth[:1, :1], None) for rgb, depth, _ in frames[:3]],
        "other scenes": mismatched,
        "a still coincidence": mismatched[:1] * 4,
        "out of reach": recorded(scenes[:3], (90, 0)),
        "offsets that differ": frames[:2] + recorded(scenes[2:4], (-6, 4)),
    }
    found = {name: measure_alignment(case) for name, case in cases.items()}
    assert {name: each.finding for name, each in found.items()} == dict.fromkeys(cases, "unknown")
    assert {each.offset_px for each in found.values()} == {(0, 0)}


def test_upright_edges_give_no_upright_offset():
    rng = np.random.default_rng(0)
    stripes = [np.tile(rng.integers(1, 4, 12).repeat(32), (384, 1)) for _ in range(4)]
    noisy = [(60 * z[..., None] + rng.integers(0, 30, (384, 384, 3)), z) for z in stripes]
    scenes = [(rgb.astype(np.uint8), z.astype(np.float32)) for rgb, z in noisy]
    right, down = measure_alignment(recorded(scenes, (6, 0))).offset_px
    assert (right, down) == (pytest.approx(6, abs=1), pytest.approx(0, abs=0.1))


@pytest.mark.parametrize("error_px", [0, 5])
def test_a_rigs_shadows_are_no_offset_and_a_turned_camera_is(error_px):
    true = rig(lens(160, 120, 130), lens(480, 360, 420), t=(-0.08, 0, 0))
    believed = rig(true.depth, true.color, true.t, turn=(0, -error_px / 420, 0))
    shade = (250 / (0.4 + true_depth(ROOM, true.color))).astype(np.uint8)
    frame = np.dstack([shade] * 3), sensed_depth(ROOM, true), believed
    half_a_sample_px = 420 / 130 / 2 if error_px else 0
    offset_px = measure_alignment([frame] * 3).offset_px
    assert offset_px == pytest.approx((error_px, 0), abs=half_a_sample_px)
