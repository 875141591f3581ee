import itertools
import json
import os
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec

import pytest
from node.peers import LATCHED, NODE_COMMAND, Process, Setup

from dctnet_ros.tools.ros_graph.background_node import spinning_node
from dctnet_ros.tools.ros_graph.isolation import private_graph

_numbers = itertools.count()


@pytest.fixture(scope="module")
def peer():
    """The tests' own node, on a private graph that the processes they start inherit."""
    with private_graph(), spinning_node("test_peer") as node:
        yield node


@pytest.fixture(scope="module")
def running_node(peer, tmp_path_factory):
    @contextmanager
    def running(parameters=None, arguments=(), command=NODE_COMMAND, env=None, **options):
        namespace = options.pop("namespace", f"/camera_{next(_numbers)}")
        command = [*command, "--ros-args", "-r", f"__ns:={namespace or '/'}", *arguments]
        for name, value in (parameters or {}).items():
            command += ["-p", f"{name}:={json.dumps(value)}"]
        folder = tmp_path_factory.mktemp("node")
        env = os.environ | {"ROS_LOG_DIR": str(folder)} | (env or {})
        setup = Setup(peer, namespace, Process(command, folder / "log", env), **options)
        try:
            yield setup
        finally:
            setup.stop()
        assert "Traceback" not in setup.process.log

    return running


@pytest.fixture
def start_node(running_node):
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(running_node(*arguments, **options))


@pytest.fixture
def publish_tf(peer):
    """Latches (parent, child, pose) links on /tf_static, as one more broadcaster."""
    if not find_spec("tf2_msgs") and not os.environ.get("DCTNET_REQUIRE_TF"):
        pytest.skip("needs tf2_msgs: source ROS 2, or see test/fixtures/tf2_msgs/build.sh")
    from geometry_msgs.msg import TransformStamped
    from tf2_msgs.msg import TFMessage

    def link(parent, child, pose):
        stamped = TransformStamped(child_frame_id=child)
        stamped.header.frame_id = parent
        t, q = stamped.transform.translation, stamped.transform.rotation
        t.x, t.y, t.z, q.x, q.y, q.z, q.w = map(float, pose)
        return stamped

    def publish(stack, *links, qos=LATCHED, topic="/tf_static"):
        publisher = peer.create_publisher(TFMessage, topic, qos)
        stack.callback(peer.destroy_publisher, publisher)
        again = partial(publisher.publish, TFMessage(transforms=[link(*each) for each in links]))
        again()
        return again

    with ExitStack() as stack:
        yield partial(publish, stack)
