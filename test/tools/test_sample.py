from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from dctnet_ros.tools.replay import sample
from dctnet_ros.tools.replay.sample import MOST_FRAMES, OutputSample


def kept(stamps, payload=b"x", eligible=None):
    outputs = OutputSample(eligible)
    for stamp in stamps:
        outputs.offer(stamp, payload)
    return set(outputs.payloads)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.permutations(range(150)), st.sets(st.integers(0, 149)))
def test_neither_order_nor_loops_nor_losses_change_the_choice(stamps, lost):
    everything = kept(range(150))
    assert len(everything) == MOST_FRAMES
    assert kept([*stamps, *stamps]) == everything
    assert kept(stamp for stamp in stamps if stamp not in lost) >= everything - lost


def test_it_covers_the_whole_bag_and_every_phase_of_a_cycle():
    frames = [stamp // 33_000_000 for stamp in kept(range(0, 3000 * 33_000_000, 33_000_000))]
    assert len(Counter(frame // 500 for frame in frames)) == 6
    assert len(Counter(frame % 5 for frame in frames)) == 5


def test_large_frames_are_fewer(monkeypatch):
    monkeypatch.setattr(sample, "MOST_BYTES", 1000)
    assert len(kept(range(50), bytes(300))) == 3


def test_rare_truth_is_not_missed():
    assert kept(range(1000), eligible={3, 700}) == {3, 700}
