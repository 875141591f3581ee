"""Reads users' YAML, in which a few lines of aliases can stand for billions of values."""

from typing import Any

import yaml

from dctnet_ros.errors import one_line

MAX_VALUES = 100_000


def load_yaml(text: str | bytes) -> Any:
    """As `yaml.safe_load`, but every failure is a ValueError of one line."""
    try:
        _count_values(yaml.compose(text, yaml.SafeLoader))
        return yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise ValueError(one_line(error)) from error


def _count_values(root: yaml.Node | None) -> None:
    nodes = [root]
    for node in nodes:
        if isinstance(node, yaml.MappingNode):
            nodes += (part for entry in node.value for part in entry)
        elif isinstance(node, yaml.SequenceNode):
            nodes += node.value
        if len(nodes) > MAX_VALUES:
            raise ValueError(f"with its aliases expanded, it holds over {MAX_VALUES} values")
