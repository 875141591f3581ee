import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dctnet_ros.tools.replay.measurement import Event, Pass, Rate, latencies

MS = 1_000_000


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.floats(-0.015, 0.015), st.none() | st.floats(0, 2)), max_size=40),
    st.integers(-10, 10),
)
def test_latency_runs_from_the_later_input(frames, offset_ms):
    """A frame is how much later than colour its depth is sent, and its latency unless it's lost."""
    images, outputs, expected_ms = [], [], []
    for index, (depth_later_s, latency_s) in enumerate(frames, 1):
        stamp_ns, sent_s = index * 33 * MS, index * 0.033
        images.append(("rgb", Event(stamp_ns, sent_s)))
        images.append(("depth", Event(stamp_ns + offset_ms * MS, sent_s + depth_later_s)))
        if latency_s is not None:
            outputs.append(Event(stamp_ns, max(sent_s, sent_s + depth_later_s) + latency_s))
            expected_ms.append(1e3 * latency_s)
    pairs = Pass(sorted(images, key=lambda image: image[1].at_s)).pairs(0.02)
    assert [ms for _, ms in latencies(pairs, outputs)] == pytest.approx(expected_ms, abs=1e-6)


def test_an_output_from_before_its_input_has_no_latency():
    assert latencies([Event(7, 1.0)], [Event(7, 0.5), Event(8, 2.0)]) == []


def test_rate_leaves_out_the_pause_between_loops():
    rate = Rate()
    rate.add_run([])
    rate.add_run([Event(0, 5.0)])
    assert rate.hz is None
    for start_s in (10, 50):
        rate.add_run([Event(0, start_s + index / 30) for index in range(9)])
    assert rate.hz == pytest.approx(30)
