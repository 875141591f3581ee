"""Declares the settings as ROS parameters, and checks changes to them."""

import re
from array import array
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    ParameterType,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from dctnet_ros.errors import InputError
from dctnet_ros.settings import Settings
from dctnet_ros.settings.rules import Count, Number, OneOf

# These need a new model, engine or subscription. The others apply from the next frame on.
_FIXED = re.compile(
    r"camera|model|backend|output_scale|rectify_output|sync|depth_is_range"
    r"|full_detail|.*_topic|.*_transport"
)


class Parameters:
    """`settings` has its topics remapped. `on_change` is given each accepted change."""

    def __init__(self, node: Node, on_change: Callable[[Settings], None]) -> None:
        # rclpy ignores misspelt names, and its public way to list them fails on an empty list.
        given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
        settings = Settings.from_parameters(given)
        values = settings.parameters()
        for spec in fields(settings):
            descriptor = _describe(spec.metadata["description"], spec.metadata["rule"])
            descriptor.read_only = bool(_FIXED.fullmatch(spec.name))
            descriptor.dynamic_typing = not descriptor.read_only  # `ros2 param set` may give 2.
            node.declare_parameter(spec.name, values[spec.name], descriptor, ignore_override=True)
        self.settings = _with_remapped_topics(node, settings)
        self._on_change = on_change
        node.add_on_set_parameters_callback(self._change)

    def _change(self, changes: list[Parameter]) -> SetParametersResult:
        known = self.settings.parameters()
        values: dict[str, Any] = {
            change.name: change.value.tolist() if isinstance(change.value, array) else change.value
            for change in changes
            if change.name in known
        }
        try:
            self.settings = replace(self.settings, **values)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._on_change(self.settings)
        return SetParametersResult(successful=True)


def _with_remapped_topics(node: Node, settings: Settings) -> Settings:
    """Apply remapping as image_transport does: to the base topic, with camera_info beside it."""
    resolve = node.resolve_topic_name
    resolved = {}
    for role in ("rgb", "depth"):
        resolved[f"{role}_topic"] = resolve(getattr(settings, f"{role}_topic"))
        info = settings.topics()[f"{role}_info"]
        if getattr(settings, f"{role}_info_topic") or resolve(info) != resolve(
            info, only_expand=True
        ):
            resolved[f"{role}_info_topic"] = resolve(info)
    return replace(settings, **resolved)


def _describe(description: str, rule: object) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=description)
    if isinstance(rule, Number):
        descriptor.type = ParameterType.PARAMETER_DOUBLE
        descriptor.floating_point_range = [
            FloatingPointRange(from_value=rule.low, to_value=rule.high)
        ]
    if isinstance(rule, Count):
        descriptor.type = ParameterType.PARAMETER_INTEGER
        descriptor.integer_range = [IntegerRange(from_value=rule.low, to_value=rule.high, step=1)]
    if isinstance(rule, OneOf):
        descriptor.additional_constraints = "one of " + ", ".join(filter(None, rule.options))
    return descriptor
