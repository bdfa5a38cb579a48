"""Between the package's types and the JSON of the native module."""

import base64
import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from throughline.errors import UsageError
from throughline.values import Call, Cut, Effect, Miss, Prices, Tool, Usage

Json = dict[str, Any]


def tool_to_json(tool: Tool | Mapping[str, Any]) -> Json:
    """Also takes a definition in Anthropic's format, or in either of OpenAI's."""
    if isinstance(tool, Tool):
        # A transcript keeps its first tools, so one that providers refuse must not get into it.
        if not tool.name:
            raise UsageError("a tool has no name")
        if not isinstance(tool.schema, Mapping):
            given = type(tool.schema).__name__
            raise UsageError(f"the schema of `{tool.name}` must be a dict, not {given}")
        return {"name": tool.name, "description": tool.description, "schema": tool.schema}
    if not isinstance(tool, Mapping):
        raise UsageError(f"a tool must be a Tool or a dict, not {type(tool).__name__}")
    kind = tool.get("type") or "function"
    if kind not in ("function", "custom"):
        raise UsageError(f"tools of type `{kind}`, which the provider defines, are not supported")
    fields = tool.get("function", tool)
    if not isinstance(fields, Mapping) or not fields.get("name"):
        raise UsageError("a tool has no name")
    schema = fields.get("input_schema") or fields.get("parameters") or Tool("").schema
    return tool_to_json(Tool(fields["name"], fields.get("description") or "", schema))


def row_to_json(window: int | None, max_output: int | None, prices: Prices | None) -> Json:
    """The fields to lay over the model's row in the engine's table."""
    row: Json = {}
    for name, key, tokens in (
        ("window", "window", window),
        ("max_output", "maxOutput", max_output),
    ):
        if tokens is not None:
            if not isinstance(tokens, int) or tokens < 1:
                raise UsageError(f"{name} must be a positive number of tokens, not {tokens!r}")
            row[key] = tokens
    if prices is not None:
        if not isinstance(prices, Prices):
            raise UsageError(f"prices must be a Prices, not {type(prices).__name__}")
        for name, price in dataclasses.asdict(prices).items():
            if price is not None and not (isinstance(price, int | float) and price >= 0):
                raise UsageError(f"the price of {name} must be zero or more, not {price!r}")
            row[name.removeprefix("cache_")] = price
        row["surcharge"] = None
    return row


def effect_to_json(effect: Effect | None) -> Json | None:
    if effect is None:
        return None
    if not isinstance(effect, Effect):
        raise UsageError(f"an effect must be a Read, Wrote or Ran, not {type(effect).__name__}")
    return {type(effect).__name__: dataclasses.asdict(effect)}


def images_to_json(images: Iterable[bytes]) -> list[str]:
    try:
        return [base64.b64encode(image).decode() for image in images]
    except TypeError as error:
        raise UsageError("images must be a list of bytes, each the whole of a file") from error


def call_from_json(call: Json) -> Call:
    return Call(call["id"], call["name"], call["input"])


def usage_from_json(usage: Json) -> Usage:
    written = usage["written"] + usage["written_long"]
    return Usage(usage["fresh"], usage["read"], written, usage["output"])


def cut_from_json(cut: Json) -> Cut:
    decision = cut["decision"]
    return Cut(
        trigger=decision["trigger"],
        layer=decision["layer"],
        tokens_before=decision["before"],
        tokens_after=decision["after"],
        kept=decision["kept"],
        dropped=decision["dropped"],
        why=decision["why"],
        saving=decision["saving"],
        memo=cut["memo"],
        abridged=[message["start"] for message in decision.get("abridged", [])],
    )


def miss_from_json(entry: Json) -> Miss:
    miss = entry["miss"]
    return Miss(miss["cause"]["kind"], entry["why"], entry["planned"], miss["tokens"], miss["cost"])
