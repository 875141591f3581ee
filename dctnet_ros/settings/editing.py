"""Changes one value in YAML text. A library that loads and dumps would reformat all the rest."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import yaml

from dctnet_ros.bounded_yaml import load_yaml

_INDENT = 2


def with_value(text: str, keys: Sequence[Any], value: object) -> str:
    """`text` with `value` under the nested `keys`, or ValueError if more than that would change."""
    edited = _edited(text, yaml.compose(text, yaml.SafeLoader), keys, value)
    with suppress(ValueError):
        # Compared as text, because NaN differs from itself.
        if _canonical(load_yaml(edited)) == _canonical(_set(load_yaml(text), keys, value)):
            return edited
    raise ValueError(f"setting {keys[-1]} would change other values, as when an alias shares it")


def _edited(text: str, node: Any, keys: Sequence[Any], value: object) -> str:
    if not keys:
        return _replaced(text, node, value)
    entries = node.value if isinstance(node, yaml.MappingNode) else []
    for key, branch in reversed(entries):
        if key.value == str(keys[0]):
            return _edited(text, branch, keys[1:], value)
    if getattr(node, "flow_style", False):
        entry = f"{keys[0]}: {_inline(_set({}, keys, value)[keys[0]])}" + (", " if entries else "")
        at = text.index("{", node.start_mark.index) + 1
        return text[:at] + entry + text[at:]
    column = entries[0][0].start_mark.column if entries else 0
    lines = [f"{' ' * (column + _INDENT * level)}{key}:" for level, key in enumerate(keys)]
    newline = "\r\n" if "\r\n" in text else "\n"
    block = f"{newline.join(lines)} {_inline(value)}{newline}"
    at = _end_of_line(text, _last_index(node)) if entries else len(text)
    return text[:at] + (newline if text[:at][-1:] not in "\n" else "") + block + text[at:]


def _replaced(text: str, node: Any, value: object) -> str:
    """A list of the same length is replaced item by item, which keeps the comments in it."""
    items = node.value if isinstance(node, yaml.SequenceNode) else []
    if isinstance(value, list) and items and len(value) == len(items):
        for item, new in zip(reversed(items), reversed(value), strict=True):
            text = _replaced(text, item, new)
        return text
    start, end = node.start_mark.index, _last_index(node)
    needs_space = start == end or (items and not node.flow_style)
    return text[:start] + (" " if needs_space else "") + _inline(value) + text[end:]


def _last_index(node: Any) -> int:
    """Where its last value ends. A block's own mark is past the comments that follow it."""
    if isinstance(node, yaml.ScalarNode) or node.flow_style:
        return int(node.end_mark.index)
    last = node.value[-1]
    return max(map(_last_index, last if isinstance(last, tuple) else [last]))


def _end_of_line(text: str, index: int) -> int:
    return text.find("\n", index - 1) + 1 or len(text)


def _inline(value: object) -> str:
    is_word = isinstance(value, str) and re.fullmatch(r"[\w/~.-]+", value, re.ASCII)
    style = '"' if isinstance(value, str) and not is_word else None
    options: Any = {"default_flow_style": True, "default_style": style, "width": math.inf}
    return str(yaml.safe_dump([value], **options)).strip()[1:-1]


def _set(tree: Any, keys: Sequence[Any], value: object) -> Any:
    if not keys:
        return value
    return {**(tree or {}), keys[0]: _set((tree or {}).get(keys[0]), keys[1:], value)}


def _canonical(document: Any) -> str:
    if not isinstance(document, dict):
        return repr(document)
    return repr(sorted((repr(key), _canonical(value)) for key, value in document.items()))
