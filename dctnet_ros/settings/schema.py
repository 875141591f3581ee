"""Every parameter of the node, with its default, its allowed values and its meaning."""

import difflib
import logging
import posixpath
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from dctnet_ros.errors import InputError
from dctnet_ros.model.signature import MAX_LAMBDA_GAIN
from dctnet_ros.runtime.select import BACKENDS
from dctnet_ros.settings import files
from dctnet_ros.settings.rules import Choice, Flag, NameOrPath, Number, Numbers, Pose, Rule, Topic

if TYPE_CHECKING:
    from dctnet_ros.upsampler import Upsampler

Value = TypeVar("Value")
logger = logging.getLogger(__name__)
_ROS_PARAMETERS = ("use_sim_time", "qos_overrides", "start_type_description_service")


def _parameter(default: Value, rule: Rule, description: str) -> Value:
    return field(default=default, metadata={"rule": rule, "description": description})


@dataclass(frozen=True)
class Settings:
    """Checked parameters. Making one with a bad value raises InputError with the reason."""

    camera: str = _parameter(
        "", Choice(("", *files.PRESETS)), "The preset that gives the other parameters' defaults"
    )
    model: str = _parameter("default", NameOrPath(), "A model's name, or the path of its weights")
    backend: str = _parameter("auto", Choice(tuple(BACKENDS)), "What runs the network")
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
        "nearest", Choice(("nearest", "message_filters")), "What pairs colour with depth"
    )
    sync_tolerance_s: float = _parameter(
        0.02, Number(0.0, 1.0), "The largest difference between the stamps of a pair"
    )
    rgb_topic: str = _parameter("rgb/image_raw", Topic(), "The colour image's base topic")
    depth_topic: str = _parameter("depth/image_raw", Topic(), "The depth image's base topic")
    rgb_info_topic: str = _parameter(
        "", Topic(optional=True), "The colour camera_info, when it is not beside the image"
    )
    depth_info_topic: str = _parameter(
        "", Topic(optional=True), "The depth camera_info, when it is not beside the image"
    )
    rgb_transport: str = _parameter(
        "raw", Choice(("raw", "compressed")), "The colour image's image_transport"
    )
    depth_transport: str = _parameter(
        "raw", Choice(("raw", "compressed", "compressedDepth")), "The depth's image_transport"
    )
    rgb_rectified: bool = _parameter(False, Flag(), "The colour image is already undistorted")
    depth_rectified: bool = _parameter(False, Flag(), "The depth image is already undistorted")

    def __post_init__(self) -> None:
        for spec in fields(self):
            value = getattr(self, spec.name)
            try:
                object.__setattr__(self, spec.name, spec.metadata["rule"].check(value))
            except ValueError as allowed:
                raise InputError(f"{spec.name} must be {allowed}, not {value!r:.120}") from None

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Any]) -> "Settings":
        """Lay `parameters` over the preset that their `camera` names, and that over defaults."""
        camera = cls(camera=parameters.get("camera", "")).camera
        preset = files.read_parameters(files.CONFIG_DIR / f"{camera}.yaml") if camera else {}
        values = {**preset, **parameters}
        version = values.pop("format_version", files.FORMAT_VERSION)
        if version != files.FORMAT_VERSION:
            raise InputError(
                f"format_version is {version!r}, and this release reads {files.FORMAT_VERSION}"
            )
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
        """Write the tunable values and all that differ from the preset, as a parameter file."""
        preset = asdict(self.load(camera=self.camera)) | {"camera": ""}
        files.write_parameters(
            path,
            {
                name: value
                for name, value in self.parameters().items()
                if getattr(self, name) != preset[name] or name in ("lambda_gain", "depth_offset_px")
            },
        )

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

    def upsampler(self, dense: bool = False) -> "Upsampler":
        from dctnet_ros.upsampler import Upsampler  # Slow to import, and launch files need none.

        return Upsampler(
            self.model,
            self.backend,
            dense,
            output_scale=self.output_scale,
            rectify_output=self.rectify_output,
            depth_offset_px=self.depth_offset_px,
        )


def _object_to(name: str, known: list[str]) -> None:
    """Refuse a misspelling. Only warn of other names: a `/**` section serves other nodes too."""
    if name.startswith(_ROS_PARAMETERS):
        return
    if close := difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.8):
        raise InputError(f"there is no parameter {name!r}: did you mean {close[0]!r}?")
    logger.warning("ignoring %r: dctnet has no such parameter", name)


def _with_transport(base_topic: str, transport: str) -> str:
    return base_topic if transport == "raw" else f"{base_topic}/{transport}"


def _info_beside(base_topic: str) -> str:
    return posixpath.join(posixpath.dirname(base_topic), "camera_info")
