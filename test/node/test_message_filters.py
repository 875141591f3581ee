"""`sync: message_filters`, wherever ROS 2's package is installed."""

from importlib.util import find_spec

import pytest
from node.peers import PERIOD_NS, assert_right, frame, next_stamp_ns
from node.scene import COLOR, REGISTERED

from dctnet_ros.errors import InputError
from dctnet_ros.node.filter_pairer import FilterPairer

INSTALLED = find_spec("message_filters") is not None


@pytest.mark.skipif(INSTALLED, reason="message_filters is installed")
def test_its_absence_is_named():
    with pytest.raises(InputError, match="message_filters"):
        FilterPairer(0.02)


@pytest.mark.skipif(not INSTALLED, reason="needs ROS 2's message_filters")
def test_it_pairs_resumes_when_a_bag_loops_and_explains_an_offset(start_node):
    node = start_node({"sync": "message_filters"})
    assert_right(node.stream(frame()))
    start_ns = next_stamp_ns()
    for _lap in range(3):
        node.listener.received["image"].clear()
        node.driver.send(start_ns + 1_000_000, depth=REGISTERED.depth())
        assert_right(node.exchange({"rgb": COLOR.color()}, start_ns))
        assert_right(node.exchange(frame(), start_ns + PERIOD_NS))
        # Enough colour alone to fill the synchroniser's queue with stamps above the next lap's.
        goal = node.counters()["received/rgb"] + 12
        stamps = iter(range(start_ns + 2 * PERIOD_NS, 2 * start_ns, PERIOD_NS))
        while node.counters()["received/rgb"] < goal:
            for _ in range(5):
                node.driver.send(next(stamps), rgb=COLOR.color())

    def send_apart():
        node.driver.send(node.driver.send(rgb=COLOR.color()) + 10**11, depth=REGISTERED.depth())

    node.status_with("stamp offset", send_apart)
