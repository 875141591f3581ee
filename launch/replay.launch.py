"""Plays a bag to the node: ros2 launch dctnet_ros replay.launch.py bag:=BAG camera:=realsense

It takes the arguments of dctnet.launch.py too, such as rviz:=true. Everything runs in a private
domain on this machine, since the bag may hold commands that a robot would obey.
"""

from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
    RegisterEventHandler,
    SetEnvironmentVariable,
    Shutdown,
    UnsetEnvironmentVariable,
)
from launch.event_handlers import OnProcessExit, OnProcessIO
from launch.events.process import ProcessIO
from launch.launch_description_sources import PythonLaunchDescriptionSource

from dctnet_ros.errors import InputError
from dctnet_ros.tools.ros_graph.isolation import private_environment

NODE_LAUNCH = PythonLaunchDescriptionSource(str(Path(__file__).with_name("dctnet.launch.py")))
NODE_IS_READY = b"listening to "


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A rosbag2 folder or file"),
            DeclareLaunchArgument("rate", default_value="1.0", description="Times its speed"),
            DeclareLaunchArgument(
                "loop", default_value="false", description="Repeat it", choices=["true", "false"]
            ),
            OpaqueFunction(function=isolate),
            OpaqueFunction(function=play_when_ready),
            RegisterEventHandler(OnProcessExit(on_exit=[Shutdown()])),
            IncludeLaunchDescription(
                NODE_LAUNCH, launch_arguments=[("use_sim_time", "true"), ("log_level", "info")]
            ),
        ]
    )


def isolate(_: LaunchContext) -> list[Action]:
    environment = private_environment()
    settings = " ".join(f"{k}={v}" for k, v in environment.items() if v and k.startswith("ROS_"))
    return [
        *(
            SetEnvironmentVariable(name, value) if value else UnsetEnvironmentVariable(name)
            for name, value in environment.items()
        ),
        LogInfo(msg=f"To watch from another shell: export {settings}"),
    ]


def play_when_ready(context: LaunchContext) -> list[Action]:
    """The node subscribes only once its model is loaded, and says so in its log."""
    given = context.launch_configurations
    bag = Path(given["bag"]).expanduser().absolute()
    if not bag.exists():
        raise InputError(f"{bag} does not exist")
    command = ["ros2", "bag", "play", str(bag), "--rate", given["rate"], "--clock", "--delay", "1"]
    command += ["--disable-keyboard-controls", *(["--loop"] if given["loop"] == "true" else [])]
    unstarted = [ExecuteProcess(cmd=command, output="screen")]

    def on_log(event: ProcessIO) -> Action | None:
        return unstarted.pop() if unstarted and NODE_IS_READY in event.text else None

    return [RegisterEventHandler(OnProcessIO(on_stdout=on_log, on_stderr=on_log))]
