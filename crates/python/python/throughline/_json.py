"""Values on their way into the native module."""

import json
import os
from typing import Any

from throughline.errors import UsageError


def clean(text: str) -> str:
    """`text` with `?` for each lone surrogate, such as `surrogateescape` leaves. UTF-8 has none."""
    if not isinstance(text, str):
        raise UsageError(f"expected a str, not {type(text).__name__}")
    return text.encode(errors="replace").decode()


def encode(what: str, value: Any) -> str:
    """`value` as JSON. `what` names it in the error."""
    try:
        return clean(json.dumps(value, ensure_ascii=False, allow_nan=False, default=_path))
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"{what}: {error}") from error


def _path(value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise TypeError(f"a value of type {type(value).__name__} has no place in JSON")
