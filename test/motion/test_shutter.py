"""The readout time, against films whose bands of rows were cast at different instants."""

import numpy as np
import pytest
from motion.films import PERSON, RIG, film, play, real_frames, room

from dctnet_ros import Upsampler
from dctnet_ros.simulation.moving_scene import Sway
from dctnet_ros.simulation.sensor import Sensor

SHAKY = Sway(60, 4)
BANDS = 6


def rolling(readout_s, frames):
    delays_s = readout_s * ((np.arange(BANDS) + 0.5) / BANDS - 0.5)
    films = [film(room(), SHAKY, frames, -delay_s) for delay_s in delays_s]
    for moments in zip(*films, strict=True):
        bands = [np.split(shot.depth_m, BANDS)[band] for band, (_, shot) in enumerate(moments)]
        time_s, shot = moments[0]
        yield time_s, shot._replace(depth_m=np.vstack(bands))


def test_a_rolling_shutter_is_measured():
    last = play(rolling(0.03, 10), auto_align=False)[-1].stream
    in_colours_view = (RIG.color.height / RIG.color.focal_px) / (
        RIG.depth.height / RIG.depth.focal_px
    )
    assert last.readout_s == pytest.approx(0.03 * in_colours_view, rel=0.2)
    assert last.figures["depth_readout_ms"] == f"{1e3 * last.readout_s:.1f}"


def test_a_global_shutter_is_left_alone():
    rough = Sensor(magnification=2, correlated_noise=0.015, grown=1, ragged=0.5)
    cases = {
        "a person crosses": film([*room(5), PERSON], SHAKY, 16),
        "a rough sensor": film(room(2), SHAKY, 16, sensor=rough),
        "frames are dropped": film(room(3), SHAKY, [0, 1, 3, 4, 7, 8, 9, 11, 14, 15, 40, 41, 43]),
    }
    for name, shots in cases.items():
        assert {each.stream.readout_s for each in play(shots, auto_align=False)} == {0}, name


@pytest.mark.parametrize(("folder", "published_s"), [("kinect_fast", 0.0306), ("d435_tabletop", 0)])
def test_real_sensors(data, folder, published_s):
    """The Kinect's is from Ringaby and Forssén (2011). The D435's depth has a global shutter."""
    upsample = Upsampler(auto_align=False, temporal=False)
    for frame in real_frames(data / "sequences" / folder):
        report = upsample.prepare(*frame).stream
    assert report.readout_s == pytest.approx(published_s, rel=1 / 3)
