"""Declares the settings as ROS parameters, and checks changes to them."""

from dataclasses import fields, replace

from rcl_interfaces.msg import (
    FloatingPointRange,
    ParameterDescriptor,
    ParameterType,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from dctnet_ros.errors import InputError
from dctnet_ros.settings import Settings
from dctnet_ros.settings.rules import Choice, Number

LIVE_PARAMETER = "lambda_gain"


def declare_settings(node: Node) -> Settings:
    # rclpy ignores misspelt names, and its public way to list them fails on an empty list.
    given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
    settings = Settings.from_parameters(given)
    values = settings.parameters()
    for spec in fields(settings):
        descriptor = _describe(spec.metadata["description"], spec.metadata["rule"])
        descriptor.read_only = spec.name != LIVE_PARAMETER
        # So that `ros2 param set` takes 2 for 2.0.
        descriptor.dynamic_typing = spec.name == LIVE_PARAMETER
        node.declare_parameter(spec.name, values[spec.name], descriptor, ignore_override=True)

    def check(changes: list[Parameter]) -> SetParametersResult:
        try:
            replace(settings, **{c.name: c.value for c in changes if c.name == LIVE_PARAMETER})
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(check)
    return settings


def with_remapped_topics(node: Node, settings: Settings) -> Settings:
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
    if isinstance(rule, Choice):
        descriptor.additional_constraints = "one of " + ", ".join(filter(None, rule.options))
    return descriptor
