"""A box at 1 m before a wall at 3 m, as drivers would send it. Rays come from OpenCV."""

import gzip
import struct
from array import array
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2, PointField

BOX_M, WALL_M = 1.0, 3.0
BOX_X_M, BOX_Y_M = (-0.15, 0.45), (-0.12, 0.25)


@dataclass(frozen=True)
class Lens:
    width: int
    height: int
    focal_px: float
    frame: str = "color_optical"
    D: tuple = (0.0,) * 5
    model: str = "plumb_bob"
    position_m: tuple = (0.0, 0.0, 0.0)
    """In the colour camera's frame, as is `rotation`."""
    rotation: Rotation = field(default_factory=Rotation.identity)

    @property
    def K(self):
        cx, cy = (self.width - 1) / 2, (self.height - 1) / 2
        return np.array([[self.focal_px, 0, cx], [0, self.focal_px, cy], [0, 0, 1]])

    @property
    def pose(self):
        return [float(value) for value in (*self.position_m, *self.rotation.as_quat())]

    def scaled(self, factor):
        size = {"width": round(self.width * factor), "height": round(self.height * factor)}
        return replace(self, focal_px=self.focal_px * factor, **size)

    def info(self, **changes):
        fields = {
            "width": self.width,
            "height": self.height,
            "distortion_model": self.model,
            "d": list(self.D),
            "k": self.K.ravel().tolist(),
            "r": np.eye(3).ravel().tolist(),
            "p": np.pad(self.K, ((0, 0), (0, 1))).ravel().tolist(),
        }
        return in_frame(CameraInfo(**fields | changes), self.frame)

    def view(self):
        """RGB, and depth in metres."""
        rays = rays_of(self.info())
        directions = self.rotation.apply(rays.reshape(-1, 3)).reshape(rays.shape)
        to_box, to_wall = ((z - self.position_m[2]) / directions[..., 2] for z in (BOX_M, WALL_M))
        on_box = inside_box(self.position_m + directions * to_box[..., None])
        rgb = np.where(on_box[..., None], (200, 60, 40), (70, 130, 190)).astype(np.uint8)
        return rgb, np.where(on_box, to_box, to_wall).astype(np.float32)

    def color(self):
        return image(self.view()[0], "rgb8", self.frame)

    def depth(self):
        return image(millimetres(self.view()[1]), "16UC1", self.frame)

    def cloud(self, axes=None):
        """Laid out as PCL does, with a fourth float after z, and with one corner unmeasured."""
        xyz = rays_of(self.info()) * self.view()[1][..., None]
        xyz[:2, :2] = np.nan
        points = np.pad(xyz if axes is None else xyz @ axes.T, ((0, 0), (0, 0), (0, 1)))
        message = PointCloud2(
            height=self.height,
            width=self.width,
            fields=[PointField(name=n, offset=4 * i, datatype=7) for i, n in enumerate("xyz")],
            point_step=16,
            row_step=16 * self.width,
            data=array("B", points.astype("<f4").tobytes()),
        )
        return in_frame(message, self.frame)


COLOR = Lens(160, 120, 120.0)
REGISTERED = COLOR.scaled(0.5)
TOF = Lens(80, 72, 50.0, "depth_optical", position_m=(0.08, 0.0, 0.0))


def rays_of(info):
    pixels = np.mgrid[: info.height, : info.width][::-1].reshape(2, -1).T.astype(np.float64)
    K, D, stop = np.reshape(info.k, (3, 3)), np.array(info.d), (cv2.TERM_CRITERIA_COUNT, 40, 0)
    undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # One name from 5.0.
    xy = undistort(pixels[:, None], K, D, R=None, P=None, criteria=stop)
    return np.dstack([xy.reshape(info.height, info.width, 2), np.ones((info.height, info.width))])


def inside_box(points, margin_m=0.0):
    (left, right), (top, bottom) = BOX_X_M, BOX_Y_M
    x, y = points[..., 0], points[..., 1]
    return np.minimum.reduce([x - left, right - x, y - top, bottom - y]) > -margin_m


def assert_shows_scene(depth_m, info, edge_m=0.03):
    """The box and the wall are where `info` says, away from the edge, and nothing is between."""
    assert depth_m.shape == (info.height, info.width)
    at_box = rays_of(info) * BOX_M
    box, wall = depth_m[inside_box(at_box, -edge_m)], depth_m[~inside_box(at_box, edge_m)]
    np.testing.assert_allclose(box, BOX_M, rtol=0.02)
    assert np.isfinite(wall).mean() > 0.6
    np.testing.assert_allclose(wall[np.isfinite(wall)], WALL_M, rtol=0.02)
    assert not ((depth_m > 1.1 * BOX_M) & (depth_m < 0.9 * WALL_M)).any()


def millimetres(depth_m):
    return np.round(depth_m * 1000).astype(np.uint16)


def in_frame(message, frame):
    message.header.frame_id = frame
    return message


def image(pixels, encoding, frame=COLOR.frame, **changes):
    height, width = pixels.shape[:2]
    fields = {"height": height, "width": width, "step": pixels.nbytes // height} | changes
    return in_frame(Image(encoding=encoding, data=array("B", pixels.tobytes()), **fields), frame)


def compressed(pixels, extension, format_text, frame=COLOR.frame, prefix=b""):
    payload = prefix + cv2.imencode(extension, pixels)[1].tobytes()
    return in_frame(CompressedImage(format=format_text, data=array("B", payload)), frame)


def zstd_image(raw, compress=gzip.compress):
    """As zstd_image_transport's publisher writes it."""
    sizes = struct.pack(
        "<IIBII", raw.height, raw.width, raw.is_bigendian, raw.step, len(raw.encoding)
    )
    payload = sizes + raw.encoding.encode() + compress(raw.data.tobytes())
    return in_frame(CompressedImage(format="zstd", data=array("B", payload)), raw.header.frame_id)


def pixels_of(message):
    dtype = {"32FC1": "<f4", "16UC1": "<u2"}.get(message.encoding, "u1")
    return (
        np.frombuffer(message.data, dtype)
        .reshape(message.height, message.width, -1)
        .squeeze(() if message.encoding == "rgb8" else 2)
    )
