"""ROS 2 message types, and their wire format (CDR)."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from rosbags.interfaces import Nodetype, Qos
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from dctnet_ros.errors import InputError

TRANSFORMS = "tf2_msgs/msg/TFMessage"

Payload = bytes | memoryview


@dataclass(frozen=True)
class Topic:
    """What a bag says of a topic. Old recorders leave the definition and its hash empty."""

    name: str
    type: str
    count: int = 0
    qos: tuple[Qos, ...] = ()
    definition: str = ""
    type_hash: str = ""


class Record(NamedTuple):
    """One recorded message, still serialized."""

    topic: str
    time_ns: int
    payload: Payload


@cache
def standard_types() -> Typestore:
    """Humble's, the last release to record no definitions. Those we decode have not changed."""
    return get_typestore(Stores.ROS2_HUMBLE)


def deserialize(payload: Payload, type_name: str) -> Any:
    """A message object. Its arrays are read-only views of `payload`."""
    try:
        return standard_types().deserialize_cdr(memoryview(payload), type_name)
    except SerdeError as error:
        raise InputError(f"a recorded message is damaged: {error}") from error


def serialize(fields: Mapping[str, Any], type_name: str) -> Payload:
    """A message's bytes, from nested dictionaries. Fields that are left out are zero or empty."""
    return standard_types().serialize_cdr(_build(fields, type_name), type_name)


def _build(fields: Mapping[str, Any], type_name: str) -> Any:
    types = standard_types()
    kinds = dict(types.fielddefs[type_name][1])
    values = {name: _convert(fields.get(name), kind) for name, kind in kinds.items()}
    return types.types[type_name](**{**fields, **values})


def _convert(value: Any, kind: Any) -> Any:
    node, detail = kind
    if node == Nodetype.NAME:
        return _build(value or {}, detail)
    if node == Nodetype.BASE:
        return value or ("" if detail[0] == "string" else 0)
    element, length = detail
    if element[0] == Nodetype.NAME:
        return [_convert(item, element) for item in value or ()]
    if value is None:
        value = np.zeros(length if node == Nodetype.ARRAY else 0)
    return np.ascontiguousarray(value, dtype=element[1][0]).reshape(-1)
