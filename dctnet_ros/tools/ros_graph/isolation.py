"""A private ROS graph on this machine, which no robot can hear or be heard on."""

import os
import random
import socket
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from dctnet_ros.errors import DctnetError

# Up to 101, DDS's ports stay below Linux's ephemeral range. People pick the low numbers.
_DOMAIN_IDS = range(50, 102)

_CONFINABLE_MIDDLEWARE = (
    None,
    "",
    "rmw_fastrtps_cpp",
    "rmw_fastrtps_dynamic_cpp",
    "rmw_cyclonedds_cpp",
)

# Each of these can lead discovery to another host, whatever the discovery range says.
_ROUTES_OUT = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "ROS_LOCALHOST_ONLY",
    "FASTDDS_BUILTIN_TRANSPORTS",
    "FASTDDS_ENVIRONMENT_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "RMW_FASTRTPS_USE_QOS_FROM_XML",
    "CYCLONEDDS_URI",
)


def private_environment() -> dict[str, str | None]:
    """The variables to set, and with None those to unset, for a domain that is free now."""
    confined = {
        "ROS_DOMAIN_ID": str(_unused_domain_id()),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "SKIP_DEFAULT_XML_FILE": "1",  # Fast DDS reads a profile from the working folder too.
    }
    # Zenoh ignores the discovery range, and this host's router may lead to others.
    if os.environ.get("RMW_IMPLEMENTATION") not in _CONFINABLE_MIDDLEWARE:
        confined["RMW_IMPLEMENTATION"] = "rmw_fastrtps_cpp"
    if os.environ.get("ROS_DISTRO") == "humble":  # Later releases warn of this variable.
        confined["ROS_LOCALHOST_ONLY"] = "1"
    return dict.fromkeys(_ROUTES_OUT) | confined


@contextmanager
def private_graph() -> Iterator[str]:
    """Confine the ROS contexts and child processes that start inside this block.

    Gives a namespace, which keeps topics apart even if another run draws the same domain.
    """
    changes = private_environment()
    before = {name: os.environ.get(name) for name in changes}
    _set_environment(changes)
    try:
        yield f"/replay_{uuid.uuid4().hex[:8]}"
    finally:
        _set_environment(before)


def _set_environment(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _unused_domain_id() -> int:
    for domain_id in random.SystemRandom().sample(_DOMAIN_IDS, len(_DOMAIN_IDS)):
        if str(domain_id) != os.environ.get("ROS_DOMAIN_ID") and _is_unused(domain_id):
            return domain_id
    raise DctnetError("every private ROS domain is in use on this machine")


def _is_unused(domain_id: int) -> bool:
    """Whether the discovery ports of the domain's first participants (RTPS 9.6.1.1) are free."""
    base = 7400 + 250 * domain_id
    try:
        for port in (base, *range(base + 10, base + 42, 2)):
            with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
                probe.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True
