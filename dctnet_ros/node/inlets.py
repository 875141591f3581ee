"""The node's input topics."""

import time
from functools import partial
from importlib.util import find_spec
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from dctnet_ros.node.intake import Intake
from dctnet_ros.node.large_images import profile_path, profile_variable
from dctnet_ros.node.messages import message_type
from dctnet_ros.node.subscription import AdaptiveSubscription, SubscriptionEventCallbacks
from dctnet_ros.stream.health import CAMERA_INFO, TRANSPORT_TYPES, explain_silence

# Needed only when depth is in another frame and `extrinsics` is not set.
_HAS_TF = find_spec("tf2_msgs") is not None
_SILENT_AFTER_S = 2.0
_TF_DEPTH = 100


class Inlets:
    """Feeds `intake`. The topics in its settings are already remapped."""

    def __init__(self, node: Node, intake: Intake) -> None:
        settings = intake.rig.settings
        self._node = node
        self._intake = intake
        self._topics = {role: node.resolve_topic_name(t) for role, t in settings.topics().items()}
        self._subscribed_s = time.monotonic()
        self._subscriptions: list[AdaptiveSubscription] = []
        transports = {"rgb": settings.rgb_transport, "depth": settings.depth_transport}
        self._types = {role: TRANSPORT_TYPES[name] for role, name in transports.items()}
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._pairing_timer = node.create_timer(1.0, self.poll, clock=steady)
        self._moving_transforms: Any = None
        if _HAS_TF:
            self._listen_to_static_transforms()
            self._follow_tf()
        for role in self._types:
            info = (self._topics[f"{role}_info"], partial(intake.add_info, role))
            self._subscribe(message_type(CAMERA_INFO), *info, latched=True)
        for role, type_name in self._types.items():
            image = (self._topics[role], partial(self._receive_image, role))
            self._subscribe(message_type(type_name), *image)

    def adapt(self) -> None:
        for subscription in self._subscriptions:
            subscription.adapt()
        if _HAS_TF:
            self._follow_tf()

    def poll(self) -> None:
        self._intake.poll()
        self._wake_at_pairing_deadline()

    def problems(self) -> list[str]:
        return [
            explain_silence(role, self._topics[role], type_name, self._published_topics())
            for role, type_name in self._types.items()
            if time.monotonic() - self._intake.heard_s.get(role, self._subscribed_s)
            > _SILENT_AFTER_S
        ]

    def tf_problems(self) -> list[str]:
        is_unread = not _HAS_TF and self._intake.rig.needs_tf and len(self._intake.heard_s) > 1
        return ["tf2_msgs is not installed, so TF can't be read"] * is_unread

    def likely_losses(self) -> list[str]:
        """What to suspect when images go missing or don't pair."""
        images = [self._topics[role] for role in self._types]
        return [
            f"{each.topic} is best effort, which loses most large images. Make it reliable, or "
            f"start the driver with {profile_variable()}={profile_path()}"
            for each in self._subscriptions
            if each.best_effort and each.topic in images and self._node.count_publishers(each.topic)
        ][:1]

    def _subscribe(self, *arguments: Any, **options: Any) -> None:
        self._subscriptions.append(AdaptiveSubscription(self._node, *arguments, **options))

    def _listen_to_static_transforms(self) -> None:
        """Twice: drivers latch /tf_static, but a bag played beside them may not."""
        from tf2_msgs.msg import TFMessage

        source = (TFMessage, "/tf_static", partial(self._intake.add_transforms, True))
        latched = QoSProfile(depth=_TF_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._node.create_subscription(*source, latched, event_callbacks=_no_events())
        self._subscribe(*source, depth=_TF_DEPTH)

    def _follow_tf(self) -> None:
        """/tf is busy, so it is read only while /tf_static does not join the two cameras."""
        from tf2_msgs.msg import TFMessage

        if self._intake.rig.needs_tf and not self._moving_transforms:
            self._moving_transforms = self._node.create_subscription(
                TFMessage,
                "/tf",
                partial(self._intake.add_transforms, False),
                QoSProfile(depth=_TF_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT),
                event_callbacks=_no_events(),
            )
        elif self._moving_transforms and not self._intake.rig.needs_tf:
            self._node.destroy_subscription(self._moving_transforms)
            self._moving_transforms = None

    def _receive_image(self, role: str, image: Any) -> None:
        self._intake.add_image(role, image)
        self._wake_at_pairing_deadline()

    def _wake_at_pairing_deadline(self) -> None:
        deadline_ns = self._intake.pairer.deadline_ns
        if deadline_ns is None:
            self._pairing_timer.cancel()
        else:
            self._pairing_timer.timer_period_ns = max(1, deadline_ns - time.monotonic_ns())
            self._pairing_timer.reset()

    def _published_topics(self) -> dict[str, set[str]]:
        """The image topics and ours, but for what this node publishes itself."""
        own = {publisher.topic_name for publisher in self._node.publishers}
        published = {
            topic: {info.topic_type for info in self._node.get_publishers_info_by_topic(topic)}
            for topic, types in self._node.get_topic_names_and_types()
            if topic not in own and set(TRANSPORT_TYPES.values()) & set(types)
        }
        return {topic: types for topic, types in published.items() if types}


def _no_events() -> Any:
    return SubscriptionEventCallbacks(use_default_callbacks=False)
