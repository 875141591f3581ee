"""Starts the node: ros2 launch dctnet_ros dctnet.launch.py camera:=azure_kinect

Arguments win over `params_file`, and that over the camera's preset.
"""

import posixpath
from dataclasses import Field, fields
from typing import Any

import yaml
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from dctnet_ros.settings import COLOR_FRAMES, CONFIG_DIR, PRESETS, Settings, read_parameters

BOOLEAN = ["true", "false", "True", "False"]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *map(setting_argument, fields(Settings)),
            argument("params_file", "", "A ROS parameter file, such as `dctnet tune` writes"),
            argument("namespace", "", "The node's namespace: one for each camera"),
            argument("use_sim_time", "", "Follow /clock", choices=["", *BOOLEAN]),
            argument("respawn", "false", "Restart the node if it exits", choices=BOOLEAN),
            argument("rviz", "false", "Show the output in RViz", choices=BOOLEAN),
            argument("log_level", "info", "The node's log level"),
            OpaqueFunction(function=start),
        ]
    )


def argument(name: str, default: str, description: str, **more: Any) -> DeclareLaunchArgument:
    return DeclareLaunchArgument(name, default_value=default, description=description, **more)


def setting_argument(setting: Field) -> DeclareLaunchArgument:
    description = setting.metadata["description"]
    if setting.name == "camera":
        description += f": {', '.join(PRESETS)}"
    return argument(setting.name, "", description)


def start(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    namespace = given["namespace"]
    full_name = posixpath.join(given.get("ros_namespace") or "/", namespace, "dctnet")
    parameters = read_parameters(given["params_file"], full_name) if given["params_file"] else {}
    for setting in fields(Settings):
        if text := given[setting.name]:
            is_text = isinstance(setting.default, str)
            parameters[setting.name] = text if is_text else yaml.safe_load(text)
    if given["use_sim_time"]:
        parameters["use_sim_time"] = yaml.safe_load(given["use_sim_time"])

    # Checked here, so that a mistake stops the launch and is not respawned for ever.
    checked = Settings.from_parameters(parameters).parameters()
    # ROS's own parser takes neither an empty list nor [0, 0.5].
    parameters = {name: v for name, v in (parameters | checked).items() if v != []}

    node = Node(
        package="dctnet_ros",
        executable="dctnet_node",
        name="dctnet",
        namespace=namespace or None,
        parameters=[parameters],
        ros_arguments=["--log-level", f"{full_name[1:].replace('/', '.')}:={given['log_level']}"],
        respawn=yaml.safe_load(given["respawn"]),
        respawn_delay=1.0,
        output="screen",
    )
    if not yaml.safe_load(given["rviz"]):
        return [node]
    frame = COLOR_FRAMES.get(checked["camera"], "camera_color_optical_frame")
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        namespace=namespace or None,
        arguments=["-d", str(CONFIG_DIR / "dctnet.rviz"), "-f", frame],
        parameters=[{"use_sim_time": parameters.get("use_sim_time", False)}],
    )
    return [node, rviz]
