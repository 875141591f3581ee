"""`dctnet demo`: a real scene through a simulated sensor, the real node and the harness."""

import shutil
from pathlib import Path

import cv2
import numpy as np

from dctnet_ros.camera.preview import colorize, depth_range
from dctnet_ros.settings import Settings
from dctnet_ros.simulation.demo_scene import demo_rig
from dctnet_ros.tools.evaluate.galleries import Rgb
from dctnet_ros.tools.evaluate.scorecard import OURS, Comparison
from dctnet_ros.tools.replay.demo_bag import write_demo_bag
from dctnet_ros.tools.replay.outcome import Outcome
from dctnet_ros.tools.replay.run import replay
from dctnet_ros.tools.ros_graph import require_ros

BAG_NAME = "dctnet-demo-bag"
COLOR_SIZE, DEPTH_SIZE = (640, 480), (160, 120)


def run_demo(folder: Path, settings: Settings, frames: int) -> Outcome:
    """Record a bag in `folder`, in place of an earlier demo's, and replay it."""
    require_ros()
    bag = folder / BAG_NAME
    earlier = {bag / "metadata.yaml", *bag.glob(f"{BAG_NAME}*.mcap")}
    if bag.is_dir() and not bag.is_symlink() and earlier.issuperset(bag.iterdir()):
        shutil.rmtree(bag)
    write_demo_bag(bag, demo_rig(COLOR_SIZE, DEPTH_SIZE), frames)
    return replay(bag, settings)


def side_by_side(example: Comparison) -> Rgb:
    """Colour, a driver's alignment and ours; and below each, its upper right quarter enlarged."""
    nearest_m = example.depths_m["nearest"]
    range_m = depth_range(nearest_m)
    panels = {
        "Colour": example.pair.rgb,
        "Sensor, nearest neighbour": colorize(nearest_m, range_m),
        "DCTNet": colorize(example.depths_m[OURS], range_m),
    }
    return np.hstack([_column(title, image) for title, image in panels.items()])


def _column(title: str, image: Rgb) -> Rgb:
    height, width = image.shape[:2]
    banner = np.full((40, width, 3), 255, np.uint8)
    cv2.putText(banner, title, (4, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (0, 0, 0), 2, cv2.LINE_AA)
    detail = image[: height // 2, width // 2 :].repeat(2, 0).repeat(2, 1)
    column = np.vstack([banner, image, banner[:6], detail])
    return np.pad(column, ((0, 0), (3, 3), (0, 0)), constant_values=255)
