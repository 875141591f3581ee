"""Does better depth help what uses it? Open3D's odometry, against motion-capture poses.

    pip install open3d pyrealsense2
    python benchmarks/odometry.py RECORDING [--depth-readout-s S] [--model M] [--json FILE]

RECORDING holds rgb/ and depth/ named by stamp, calibration.json, and groundtruth.txt in the TUM
RGB-D format. Its driver must have registered its depth. Each tracker gets that depth raw, through
librealsense's spatial and temporal filters, and through DCTNet, all at their defaults. The filters
run in disparity, as their documentation advises, and also on depth itself. Two trackers use depth
alone, and the third, which is Open3D's default, uses the colour too.

The first two also get DCTNet's point cloud, which is corrected for a rolling shutter. It is drawn
into a depth image, so that the trackers stay exactly the same.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import numpy as np
import open3d as o3d
import pyrealsense2 as rs
import typer
from scipy.spatial.transform import Rotation, Slerp
from sdk_filters import Depth, through_librealsense

from dctnet_ros.camera.lens import Camera
from dctnet_ros.recordings import LoadedFrame, open_source
from dctnet_ros.settings import Settings
from dctnet_ros.stream.outputs import cloud_of
from dctnet_ros.tools.report import Table, write_json

FARTHEST_M = 4.0
ICP_VOXELS_M = (0.08, 0.04, 0.02)
STRETCH_FRAMES = 10


def through_dctnet(frames: list[LoadedFrame], settings: Settings) -> Iterator[tuple[Depth, Depth]]:
    """The depth image and the cloud. Both are scored at colour's stamp, which they carry."""
    upsample = settings.upsampler()
    for each in frames:
        stamps_s = each.frame.stamps_s
        result = upsample(*each.inputs, settings.lambda_gain, stamps_s)
        cloud_m = drawn(cloud_of(result, settings), result.camera)
        yield Depth(stamps_s[0], result.depth_m), Depth(stamps_s[0], cloud_m)


def drawn(cloud: np.ndarray, camera: Camera) -> np.ndarray:
    """The depth of the nearest point in each pixel."""
    points = np.column_stack([cloud[axis][cloud["z"] > 0] for axis in "xyz"])
    pixels = np.rint(camera.project(points))
    is_inside = ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(axis=1)
    columns, rows = pixels[is_inside].astype(int).T
    depth_m = np.full((camera.height, camera.width), np.nan, np.float32)
    np.fmin.at(depth_m, (rows, columns), points[is_inside, 2])
    return depth_m


def icp_steps(depths: list[Depth], _colors: object, camera: Camera) -> Iterator[np.ndarray]:
    """Point-to-plane ICP between clouds, coarse to fine, starting from the step before."""
    registration, step = o3d.pipelines.registration, np.eye(4)
    lens = o3d.camera.PinholeCameraIntrinsic(camera.width, camera.height, camera.K)

    def pyramid(depth: Depth) -> list[o3d.geometry.PointCloud]:
        image = o3d.geometry.Image(np.nan_to_num(depth.metres))
        cloud = o3d.geometry.PointCloud.create_from_depth_image(
            image, lens, depth_scale=1.0, depth_trunc=FARTHEST_M
        )
        levels = [cloud.voxel_down_sample(voxel_m) for voxel_m in ICP_VOXELS_M]
        for level in levels:
            level.estimate_normals()
        return levels

    method = registration.TransformationEstimationPointToPlane()
    for before, now in pairwise(map(pyramid, depths)):
        for voxel_m, target, source in zip(ICP_VOXELS_M, before, now, strict=True):
            found = registration.registration_icp(source, target, 2 * voxel_m, step, method)
            step = found.transformation
        yield step


def projective_steps(
    method: str, depths: list[Depth], colors: list[np.ndarray], camera: Camera
) -> Iterator[np.ndarray]:
    """Between images, as in KinectFusion, starting from the step before."""
    odometry, step, image = (
        o3d.t.pipelines.odometry,
        o3d.core.Tensor(np.eye(4)),
        o3d.t.geometry.Image,
    )
    frames = (
        o3d.t.geometry.RGBDImage(image(rgb), image(np.nan_to_num(depth.metres)))
        for depth, rgb in zip(depths, colors, strict=True)
    )
    for before, now in pairwise(frames):
        step = odometry.rgbd_odometry_multi_scale(
            *(now, before, o3d.core.Tensor(np.array(camera.K)), step),
            depth_scale=1.0,
            depth_max=FARTHEST_M,
            method=getattr(odometry.Method, method),
        ).transformation
        yield step.numpy().copy()


def true_poses(path: Path, stamps_s: list[float]) -> np.ndarray:
    times_s, *columns = np.loadtxt(path).T
    poses = np.tile(np.eye(4), (len(stamps_s), 1, 1))
    poses[:, :3, 3] = np.transpose([np.interp(stamps_s, times_s, axis) for axis in columns[:3]])
    poses[:, :3, :3] = Slerp(times_s, Rotation.from_quat(np.transpose(columns[3:])))(
        stamps_s
    ).as_matrix()
    return poses


def errors(steps: Iterator[np.ndarray], truth: np.ndarray) -> dict[str, float]:
    """RMS errors: of the trajectory from its true start, and of the motion over every stretch."""
    poses = [truth[0]]
    for step in steps:
        poses.append(poses[-1] @ step)
    found, true = (
        np.linalg.inv(each[:-STRETCH_FRAMES]) @ each[STRETCH_FRAMES:]
        for each in (np.array(poses), truth)
    )
    drift = np.linalg.inv(true) @ found

    def rms(vectors: np.ndarray) -> float:
        return float(np.sqrt(np.mean(np.sum(vectors**2, axis=1))))

    return {
        "trajectory_mm": 1e3 * rms((poses - truth)[:, :3, 3]),
        "drift_mm": 1e3 * rms(drift[:, :3, 3]),
        "drift_deg": rms(Rotation.from_matrix(drift[:, :3, :3]).as_rotvec(degrees=True)),
    }


TRACKERS = {
    "cloud ICP": icp_steps,
    "projective ICP": partial(projective_steps, "PointToPlane"),
    "colour and depth": partial(projective_steps, "Hybrid"),
}


def main(
    recording: Path,
    params: Annotated[Path | None, typer.Option(help="A ROS parameter file.")] = None,
    model: str | None = None,
    lambda_gain: float | None = None,
    depth_readout_s: float | None = None,
    json: Path | None = None,
) -> None:
    settings = Settings.load(
        params, model=model, lambda_gain=lambda_gain, depth_readout_s=depth_readout_s
    )
    with open_source(recording, settings) as source:
        frames = list(source.load(source.frames()))
    camera = frames[0].inputs.calibration.color
    raw = [Depth(each.frame.stamps_s[1], each.inputs.depth_m) for each in frames]
    images, clouds = zip(*through_dctnet(frames, settings), strict=True)
    inputs = {
        "raw": raw,
        "librealsense": list(through_librealsense(raw, camera, in_disparity=True)),
        "librealsense, not in disparity": list(through_librealsense(raw, camera)),
        "dctnet's image": images,
    }
    cloud = {"dctnet's cloud": clouds}
    results = {}
    for tracker, steps in TRACKERS.items():
        results[tracker] = {
            name: errors(
                steps(depths, [each.inputs.rgb for each in frames], camera),
                true_poses(recording / "groundtruth.txt", [each.stamp_s for each in depths]),
            )
            for name, depths in (inputs | (cloud if "ICP" in tracker else {})).items()
        }
        rows = [[name, *figures.values()] for name, figures in results[tracker].items()]
        print(Table([tracker, *results[tracker]["raw"]], rows), end="\n\n")
    if json:
        versions = {"open3d": o3d.__version__, "librealsense": rs.__version__}
        write_json(json, {"frames": len(frames)} | versions | results)


if __name__ == "__main__":
    typer.run(main)
