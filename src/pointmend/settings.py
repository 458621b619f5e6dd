"""Changing frozen, nested dataclasses by plain values, as they come from JSON, TOML or a command line."""

import dataclasses
import types
from collections.abc import Mapping
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from pointmend.errors import PointmendError

Settings = TypeVar("Settings")


def override(base: Settings, values: Mapping[str, Any], _prefix: str = "") -> Settings:
    """A copy of `base` with new values. Nested ones come as mappings or under dotted keys; all are type-checked."""
    kinds = get_type_hints(type(base))
    changes: dict[str, Any] = {}
    for key, value in values.items():
        name, dot, rest = key.partition(".")
        current = changes.get(name, getattr(base, name, None))
        if name not in kinds or (dot and not dataclasses.is_dataclass(current)):
            raise PointmendError(f"unknown setting '{_prefix}{key}'; choose from {', '.join(kinds)}")
        if dataclasses.is_dataclass(current) and (dot or isinstance(value, Mapping)):
            changes[name] = override(current, {rest: value} if dot else value, f"{_prefix}{name}.")
            continue
        try:
            changes[name] = _convert(value, kinds[name])
        except TypeError:
            raise PointmendError(f"setting '{_prefix}{key}' takes {_describe(kinds[name])}, not {value!r}") from None
    return dataclasses.replace(base, **changes)  # type: ignore[type-var]


def _convert(value: Any, kind: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        for option in arguments:
            try:
                return _convert(value, option)
            except TypeError:
                continue
    elif origin is Literal:
        if value in arguments:
            return value
    elif origin is tuple:
        if isinstance(value, list | tuple) and (arguments[-1] is ... or len(value) == len(arguments)):
            return tuple(_convert(item, arguments[0]) for item in value)
    elif kind is float and type(value) is int:
        return float(value)
    elif isinstance(value, origin or kind) and isinstance(value, bool) == (kind is bool):
        return value
    raise TypeError


def _describe(kind: Any) -> str:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Literal:
        return "one of " + ", ".join(map(str, arguments))
    if origin is tuple:
        length = "" if arguments[-1] is ... else f" of {len(arguments)}"
        return f"a list{length}, each item {_describe(arguments[0])}"
    if origin in (Union, types.UnionType):
        return " or ".join(map(_describe, arguments))
    return {int: "an integer", float: "a number", bool: "true or false", str: "text"}.get(kind, kind.__name__)
