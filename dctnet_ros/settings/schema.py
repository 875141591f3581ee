"""Every parameter of the node, with its default, its allowed values and its meaning."""

import difflib
import logging
import posixpath
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from dctnet_ros.errors import InputError
from dctnet_ros.guard.limits import MAX_FILL_REACH, Limits
from dctnet_ros.model.signature import MAX_LAMBDA_GAIN
from dctnet_ros.runtime.select import BACKENDS
from dctnet_ros.settings import files
from dctnet_ros.settings.rules import (
    Count,
    Flag,
    NameOrPath,
    Number,
    Numbers,
    OneOf,
    Pose,
    Rule,
    TopicName,
)

if TYPE_CHECKING:
    from dctnet_ros.upsampler import Upsampler

Value = TypeVar("Value")
logger = logging.getLogger(__name__)
_ROS_PARAMETERS = ("use_sim_time", "qos_overrides", "start_type_description_service")
_IMAGE_NAMES = ("image_raw", "image_rect_raw")
_MAX_RANGE_M = 1000.0
_ALWAYS_SAVED = ("lambda_gain", "depth_offset_px")


def _parameter(default: Value, rule: Rule, description: str) -> Value:
    return field(default=default, metadata={"rule": rule, "description": description})


@dataclass(frozen=True)
class Settings:
    """Checked parameters. Making one with a bad value raises InputError with the reason."""

    camera: str = _parameter(
        "", OneOf(("", *files.PRESETS)), "The preset that gives the other parameters' defaults"
    )
    model: str = _parameter(
        "default", NameOrPath(), "A model's name, or the path of its graph or weights"
    )
    backend: str = _parameter("auto", OneOf(tuple(BACKENDS)), "What runs the network")
    lambda_gain: float = _parameter(
        1.0, Number(0.0, MAX_LAMBDA_GAIN), "Trust in colour edges: 0 ignores them, 1 is as trained"
    )
    output_scale: float = _parameter(
        1.0, Number(0.05, 4.0), "The output's size over the colour image's"
    )
    rectify_output: bool = _parameter(False, Flag(), "Publish pinhole depth and matching colour")
    depth_offset_px: tuple[float, float] = _parameter(
        (0.0, 0.0), Numbers(("x", "y"), 64.0), "The alignment correction that `dctnet tune` finds"
    )
    depth_unit_m: float = _parameter(
        0.001, Number(1e-6, 1.0), "Metres per count of integer depth images"
    )
    extrinsics: tuple[float, ...] = _parameter(
        (), Pose(), "The depth frame's pose in the colour frame, in place of TF: x y z qx qy qz qw"
    )
    sync: str = _parameter(
        "nearest", OneOf(("nearest", "message_filters")), "What pairs colour with depth"
    )
    sync_tolerance_s: float = _parameter(
        0.04, Number(0.0, 1.0), "The largest difference between the stamps of a pair"
    )
    rgb_topic: str = _parameter("rgb/image_raw", TopicName(), "The colour image's base topic")
    depth_topic: str = _parameter("depth/image_raw", TopicName(), "The depth image's base topic")
    rgb_info_topic: str = _parameter(
        "", TopicName(optional=True), "The colour camera_info, when it is not beside the image"
    )
    depth_info_topic: str = _parameter(
        "", TopicName(optional=True), "The depth camera_info, when it is not beside the image"
    )
    rgb_transport: str = _parameter(
        "raw", OneOf(("raw", "compressed", "zstd")), "The colour image's image_transport"
    )
    depth_transport: str = _parameter(
        "raw",
        OneOf(("raw", "compressed", "compressedDepth", "zstd", "points")),
        "The depth's image_transport, or points for an organised PointCloud2",
    )
    rgb_rectified: bool = _parameter(False, Flag(), "The colour image is already undistorted")
    depth_rectified: bool = _parameter(False, Flag(), "The depth image is already undistorted")
    depth_is_range: bool = _parameter(False, Flag(), "Depth is distance along the ray, not Z")
    temporal: bool = _parameter(True, Flag(), "Fuse depth with that of earlier frames")
    auto_align: bool = _parameter(True, Flag(), "Correct the rotation that the calibration misses")
    full_detail: bool = _parameter(False, Flag(), "Never halve a large frame to spare the CPU")
    fill_reach: float = _parameter(
        Limits.fill_reach, Number(0.0, MAX_FILL_REACH), "How many sensor pixels into a hole to fill"
    )
    min_confidence: float = _parameter(
        Limits.min_confidence, Number(0.0, 1.0), "Depth with less confidence becomes unknown"
    )
    min_range_m: float = _parameter(
        Limits.min_range_m, Number(0.0, _MAX_RANGE_M), "Nearer depth becomes unknown; 0 is off"
    )
    max_range_m: float = _parameter(
        Limits.max_range_m, Number(0.0, _MAX_RANGE_M), "Farther depth becomes unknown; 0 is off"
    )
    points_stride: int = _parameter(
        1, Count(1, 64), "The point cloud takes one row and one column in this many"
    )
    depth_readout_s: float = _parameter(
        -1.0, Number(-1.0, 0.1), "A rolling shutter's time, to de-skew the cloud; -1 measures it"
    )

    def __post_init__(self) -> None:
        for spec in fields(self):
            value = getattr(self, spec.name)
            try:
                object.__setattr__(self, spec.name, spec.metadata["rule"].check(value))
            except ValueError as allowed:
                raise InputError(f"{spec.name} must be {allowed}, not {value!r:.120}") from None
        self.limits()  # Which checks them against each other.

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Any]) -> "Settings":
        """Lay `parameters` over the preset that their `camera` names, and that over defaults."""
        camera = cls(camera=parameters.get("camera", "")).camera
        preset = files.read_parameters(files.CONFIG_DIR / f"{camera}.yaml") if camera else {}
        values = {**preset, **parameters}
        _check_version(values.pop("format_version", files.FORMAT_VERSION))
        known = [spec.name for spec in fields(cls)]
        for name in sorted(values.keys() - known):
            _object_to(name, known)
        return cls(**{name: values[name] for name in known if name in values})

    @classmethod
    def load(cls, path: str | Path | None = None, **overrides: Any) -> "Settings":
        """A parameter file, if any, under the `overrides` that are not None, such as `camera`."""
        parameters = files.read_parameters(path) if path else {}
        given = {name: value for name, value in overrides.items() if value is not None}
        return cls.from_parameters(parameters | given)

    def save(self, path: str | Path) -> None:
        """Make a parameter file load as these settings, keeping its other sections and comments.

        It gets the tunable values, and all that differ from the preset or from what it holds.
        """
        file = files.ParameterFile(Path(path))
        held = file.parameters()
        _check_version(held.get("format_version", files.FORMAT_VERSION))
        preset = self.load(camera=self.camera).parameters() | {"camera": ""}
        implied = {name: value for name, value in preset.items() if name not in _ALWAYS_SAVED}
        changes = {
            name: value
            for name, value in self.parameters().items()
            if not self._has(name, (implied | held).get(name))
        }
        file.update({"format_version": files.FORMAT_VERSION} | changes)

    def _has(self, name: str, value: object) -> bool:
        with suppress(ValueError):
            rule = self.__dataclass_fields__[name].metadata["rule"]
            return bool(rule.check(value) == getattr(self, name))
        return False

    def parameters(self) -> dict[str, Any]:
        """The values as ROS parameters hold them."""
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in asdict(self).items()
        }

    def topics(self) -> dict[str, str]:
        """The four inputs, by role: `rgb`, `rgb_info`, `depth` and `depth_info`."""
        return {
            "rgb": _with_transport(self.rgb_topic, self.rgb_transport),
            "rgb_info": self.rgb_info_topic or _info_beside(self.rgb_topic),
            "depth": _with_transport(self.depth_topic, self.depth_transport),
            "depth_info": self.depth_info_topic or _info_beside(self.depth_topic),
        }

    def limits(self) -> Limits:
        return Limits(self.fill_reach, self.min_confidence, self.min_range_m, self.max_range_m)

    def upsampler(self, dense: bool = False) -> "Upsampler":
        from dctnet_ros.upsampler import Upsampler  # Slow to import, and launch files need none.

        return Upsampler(
            self.model,
            self.backend,
            dense,
            output_scale=self.output_scale,
            rectify_output=self.rectify_output,
            depth_offset_px=self.depth_offset_px,
            temporal=self.temporal,
            auto_align=self.auto_align,
            full_detail=self.full_detail,
            **asdict(self.limits()),
        )


def _check_version(version: object) -> None:
    if version not in (files.FORMAT_VERSION, str(files.FORMAT_VERSION)):
        raise InputError(
            f"format_version is {version!r:.120}, and this release reads {files.FORMAT_VERSION}"
        )


def _object_to(name: str, known: list[str]) -> None:
    """Refuse a misspelling. Only warn of other names: a `/**` section serves other nodes too."""
    if name.startswith(_ROS_PARAMETERS):
        return
    if close := difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.8):
        raise InputError(f"there is no parameter {name!r}: did you mean {close[0]!r}?")
    logger.warning("ignoring %r: dctnet has no such parameter", name)


def _with_transport(base_topic: str, transport: str) -> str:
    if transport == "points":  # Where an image's name was left as it is, the cloud is beside it.
        folder, name = posixpath.split(base_topic)
        return posixpath.join(folder, "points") if name in _IMAGE_NAMES else base_topic
    return base_topic if transport == "raw" else f"{base_topic}/{transport}"


def _info_beside(base_topic: str) -> str:
    return posixpath.join(posixpath.dirname(base_topic), "camera_info")
