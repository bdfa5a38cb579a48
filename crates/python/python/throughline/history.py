"""A conversation's log, with no client."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack

from throughline import _convert, _engine
from throughline._json import clean, encode
from throughline.errors import UsageError
from throughline.values import Call, Cut, Effect, Miss, Prices, Read, Reply, Tool, Usage, Wrote

Api = Literal["anthropic", "responses", "chat"]

logger = logging.getLogger("throughline")


class Options(TypedDict, total=False):
    """The keyword arguments of a `History` or a `Conversation`."""

    system: str
    """The system prompt."""
    tools: Iterable[Tool | Mapping[str, Any]]
    """Each a `Tool`, or a definition as you would give it to the SDK."""
    instructions: Mapping[str, str]
    """Standing instructions by the name of their source, such as `AGENTS.md`."""
    path: str | PathLike[str] | None
    """The transcript to keep. If it exists, the conversation is resumed."""
    records: Sequence[str]
    """What `export` returned, to resume from in place of a `path`."""
    read_file: Callable[[str], str | None] | None
    """What a file holds now, or `None`. With it, cuts carry the files in use."""
    window: int | None
    """In tokens. The default is the model's, if the engine knows it."""
    max_output: int | None
    """The longest reply, in tokens."""
    prices: Prices | None
    """The default is the model's list prices, if the engine knows them."""
    thinking: bool
    """Whether a model that is known to think is asked to. On by default."""
    effort: str | None
    """Such as `low` or `high`."""
    economy: bool
    """Whether to cut when that is cheaper than keeping, and not only when full. On by default."""
    compact_at: int | None
    """The size of prompt that counts as full. The default is what the window allows."""
    extra_body: Mapping[str, Any]
    """Fields to add to each request, such as `temperature`."""


def read_local_file(path: str) -> str | None:
    """A `read_file` for tools that work on this machine's files."""
    try:
        file = Path(path)
        return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else None
    except (OSError, ValueError):
        return None


class History:
    """All that has happened in a conversation, and the prompt that it adds up to.

    It sends nothing. A `Driver` turns it into requests, and a `Conversation` sends those too.
    """

    def __init__(self, model: str, *, api: Api = "anthropic", **options: Unpack[Options]) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        path = options.get("path")
        records = options.get("records", ())
        if path is not None and records:
            raise UsageError("give either a path or records to resume from, not both")
        if path is not None:
            # Missing folders are made, and nobody wants one named `~`.
            path = os.path.expanduser(path)
        settings = {
            "model": model,
            "api": api,
            "row": _convert.row_to_json(
                options.get("window"), options.get("max_output"), options.get("prices")
            ),
            "thinking": options.get("thinking", True),
            "effort": options.get("effort"),
            "economy": options.get("economy", True),
            "compact_at": options.get("compact_at"),
            "extra_body": dict(options.get("extra_body", {})),
        }
        setup = {
            "system": options.get("system", ""),
            "tools": [_convert.tool_to_json(tool) for tool in options.get("tools", ())],
            "instructions": list(dict(options.get("instructions", {})).items()),
        }
        self._log = _engine.Log(
            encode("the settings", settings), encode("the set-up", setup), path, records
        )
        for warning in self._log.warnings:
            logger.warning("%s", warning)
        self._users_read_file = options.get("read_file")
        self._files_may_have_changed = True
        self._log.answer_own_calls()
        self._calls_left_by_crash = {call.id for call in self.pending_calls}

    def add_user(self, text: str, *, images: Iterable[bytes] = ()) -> None:
        """Adds the user's words. Calls that have no result yet are answered as interrupted."""
        message = {"text": text, "images": _convert.images_to_json(images)}
        self._log.add_user(encode("the message", message))
        self._files_may_have_changed = True

    def add_assistant(self, text: str, calls: Iterable[Call] = ()) -> None:
        """Adds a reply from elsewhere. An id that is invalid or in use is replaced."""
        parts: list[dict[str, Any]] = [{"text": text}]
        parts += [{"call": vars(call)} for call in calls]
        self._log.add_assistant(encode("the reply", parts))

    def add_result(
        self,
        call: Call | str,
        text: str,
        *,
        is_error: bool = False,
        effect: Effect | None = None,
        images: Iterable[bytes] = (),
    ) -> None:
        """Answers a call. If `text` is long, the model sees an excerpt and can recall the rest."""
        result = {
            "call": call.id if isinstance(call, Call) else call,
            "text": text,
            "is_error": is_error,
            "effect": _convert.effect_to_json(effect),
            "images": _convert.images_to_json(images),
        }
        self._log.add_result(encode("the result", result), self._read_file)
        if not isinstance(effect, Read | Wrote):
            self._files_may_have_changed = True

    def pin(self, name: str, text: str) -> None:
        """Keeps `text` in every request from here on, in place of any earlier pin of that name."""
        self._log.pin(clean(name), clean(text))

    def unpin(self, name: str) -> None:
        """Withdraws a pin."""
        self._log.unpin(clean(name))

    @property
    def pins(self) -> dict[str, str]:
        """Your pins by name, and those that the last cut restated, such as the changed files."""
        return self._log.pins()

    @property
    def pending_calls(self) -> list[Call]:
        """The calls of the last reply that have no result yet."""
        return [_convert.call_from_json(call) for call in json.loads(self._log.pending_calls())]

    @property
    def last_reply(self) -> Reply | None:
        """The latest reply, with those of its calls that have no result yet."""
        reply = json.loads(self._log.last_reply())
        if reply is None:
            return None
        usage = _convert.usage_from_json(reply["usage"]) if reply["usage"] else None
        return Reply(reply["text"], self.pending_calls, reply["stop"], usage)

    @property
    def tokens(self) -> int:
        """The size of the prompt as it stands."""
        return int(self._status()["tokens"])

    @property
    def window(self) -> int:
        """The model's window, or less if the provider has shown that it takes less."""
        return int(self._status()["window"])

    @property
    def usage(self) -> Usage:
        """The tokens of all requests so far, memos included."""
        return _convert.usage_from_json(self._status()["usage"])

    @property
    def cost(self) -> float | None:
        """What those cost, in dollars. `None` if the model's prices are not known."""
        cost: float | None = self._status()["cost"]
        return cost

    @property
    def hit_rate(self) -> float | None:
        """The share of prompt tokens read from the cache. `None` if the provider never said."""
        rate: float | None = self._status()["hit_rate"]
        return rate

    @property
    def cuts(self) -> list[Cut]:
        """Each cut's decision, oldest first."""
        return [_convert.cut_from_json(cut) for cut in json.loads(self._log.cuts())]

    @property
    def misses(self) -> list[Miss]:
        """Each cache miss with its cause, oldest first."""
        return [_convert.miss_from_json(miss) for miss in json.loads(self._log.misses())]

    def export(self, start: int = 0) -> list[str]:
        """The log from its record at index `start`, for a store of your own. It only ever grows."""
        return self._log.export(start)

    def close(self) -> None:
        """Releases the transcript. Everything can still be read, and nothing can be added."""
        self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _status(self) -> dict[str, Any]:
        status: dict[str, Any] = json.loads(self._log.status())
        return status

    def _read_file(self, path: str) -> str | None:
        text = self._users_read_file(path) if self._users_read_file else None
        return None if text is None else clean(text)

    def _prepare_for_reply(self) -> None:
        """Records what the model has to be told before it goes on."""
        pending = {call.id for call in self.pending_calls}
        if not pending <= self._calls_left_by_crash:
            # The driver refuses to go on, and names the call.
            return
        self._log.interrupt_calls()
        self._calls_left_by_crash.clear()
        self._log.give_model_its_turn()
        if self._files_may_have_changed:
            self._log.notice_changed_files(self._read_file)
            self._files_may_have_changed = False
