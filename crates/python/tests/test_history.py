"""The layer with no client, and input that makes no sense."""

import contextlib
import math
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import Any

import pytest
import throughline as tl
from provider import MEMO, MODEL, Say, anthropic_message

DEEP = reduce(lambda inner, _: {"a": inner}, range(100_000), {})


def waiting(**options: Any) -> tl.History:
    """A history in which the call `c` is waiting for its result."""
    history = tl.History(MODEL, **options)
    history.add_user("Go.")
    history.add_assistant("", [tl.Call("c", "Run", {})])
    return history


def next_body(history: tl.History) -> dict[str, Any]:
    return next(iter(tl.Driver(history))).body


def test_a_driver_needs_no_client() -> None:
    history = tl.History(MODEL)
    history.add_user("Hi")
    driver = tl.Driver(history)
    for request in driver:
        request.respond(200, anthropic_message(Say("Hello."), 5, 1))
    assert driver.reply.text == "Hello."


def test_a_request_must_be_answered() -> None:
    history = tl.History(MODEL)
    history.add_user("Hi")
    with pytest.raises(tl.UsageError, match="still waiting"):
        list(tl.Driver(history))


def test_nothing_to_reply_to_is_an_error() -> None:
    with pytest.raises(tl.UsageError, match="nothing to reply to"):
        next_body(tl.History(MODEL))


def test_a_reply_that_was_cut_off_can_go_on() -> None:
    history = tl.History(MODEL)
    history.add_user("Hi")
    for request in tl.Driver(history):
        request.respond(200, anthropic_message(Say("Hel"), 5, 1) | {"stop_reason": "max_tokens"})
    assert next_body(history)["messages"][-1]["role"] == "user"


def test_a_dated_model_keeps_its_prices_under_another_window() -> None:
    assert tl.History("claude-haiku-4-5-20251001", window=50_000).cost == 0
    assert tl.History("unknown-model").cost is None


@pytest.mark.parametrize(
    "tool",
    [
        {"name": "Run", "description": "Runs.", "input_schema": {"type": "object"}},
        {
            "type": "function",
            "name": "Run",
            "description": "Runs.",
            "parameters": {"type": "object"},
        },
        {"function": {"name": "Run", "description": "Runs.", "parameters": {"type": "object"}}},
    ],
)
def test_a_tool_may_be_in_any_format(tool: dict[str, Any]) -> None:
    history = tl.History(MODEL, tools=[tool])
    history.add_user("Hi")
    expected = {"name": "Run", "description": "Runs.", "input_schema": {"type": "object"}}
    assert expected in next_body(history)["tools"]


def test_a_lone_surrogate_is_replaced() -> None:
    history = waiting()
    history.add_result("c", b"caf\xe9\0".decode(errors="surrogateescape"))
    assert next_body(history)["messages"][-1]["content"][0]["content"] == "caf?\0"


def test_a_fixed_part_too_large_cannot_fit() -> None:
    history = tl.History(MODEL, window=8000, system="word " * 20_000)
    history.add_user("Hi")
    with pytest.raises(tl.CannotFitError):
        next_body(history)


def test_an_exception_from_read_file_comes_through_and_records_nothing() -> None:
    history = waiting(read_file=lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        history.add_result("c", "text", effect=tl.Read("a"))
    assert len(history.pending_calls) == 1


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: tl.History(" "), "no name"),
        (lambda: tl.History(MODEL, api="grpc"), "grpc"),
        (lambda: tl.History(MODEL, window=-1), "window"),
        (lambda: tl.History(MODEL, window=200), "counts tokens"),
        (lambda: tl.History(MODEL, window=2**64 - 1), "counts tokens"),
        (lambda: tl.History(MODEL, prices=tl.Prices(float("nan"), 1)), "price of input"),
        (lambda: tl.History(MODEL, tools=[tl.Tool("Recall")]), "already a tool"),
        (lambda: tl.History(MODEL, extra_body={"stream": False}), "cannot set `stream`"),
        (lambda: tl.History(MODEL, tools=[{}]), "no name"),
        (lambda: tl.History(MODEL, tools=[tl.Tool("")]), "no name"),
        (lambda: tl.History(MODEL, tools=[tl.Tool("T", schema="{}")]), "must be a dict"),
        (lambda: tl.History(MODEL, tools=[{"type": "web_search"}]), "web_search"),
        (lambda: tl.History(MODEL, tools=[tl.Tool("T", schema=DEEP)]), "recursion"),
        (lambda: tl.History(MODEL, records=["{"]), "exported record"),
        (lambda: tl.History(MODEL, records=waiting().export()[::-1]), "out of order"),
        (lambda: waiting().add_user("  "), "empty"),
        (lambda: waiting().add_user(None), "expected a string"),
        (lambda: waiting().add_user("See", images=[b"text"]), "not a PNG"),
        (lambda: waiting().add_result("other", ""), "`other`"),
        (lambda: waiting().add_result("c", b"bytes"), "bytes"),
        (lambda: waiting().add_result("c", "", effect="read"), "Read, Wrote or Ran"),
        (lambda: waiting().add_result("c", "", effect=tl.Read("a", -1)), "-1"),
        (lambda: waiting().pin("big", "word " * 100_000), "room for"),
        (lambda: waiting().unpin("none"), "no pin named"),
    ],
)
def test_a_mistake_is_named(mistake: Callable[[], object], cause: str) -> None:
    with pytest.raises(tl.UsageError, match=cause):
        mistake()


def test_another_thread_can_read_it_while_a_file_is_read() -> None:
    seen = []

    def read_file(_: str) -> str:
        with ThreadPoolExecutor() as pool:
            seen.append(pool.submit(lambda: history.window).result())
        return "one\n"

    history = waiting(window=50_000, read_file=read_file)
    history.add_result("c", "one\n", effect=tl.Read("a"))
    history.add_assistant("I have read it. " * 2000)
    history.add_user("Go on.")
    next_body(history)
    for request in tl.Driver.compact(history):
        request.respond(200, anthropic_message(Say(MEMO), 9000, 1))
    # One is for the result, one for the check before a reply, and the rest are for the cut.
    assert seen[:3] == [50_000] * 3


def test_retries_may_be_endless() -> None:
    history = tl.History(MODEL)
    history.add_user("Hi")
    assert next(iter(tl.Driver(history, retries=math.inf))).purpose == "work"


def test_a_misspelt_option_is_refused() -> None:
    with pytest.raises(TypeError, match="windw"):
        tl.History(MODEL, windw=8000)


ODD: list[Any] = [
    None,
    0,
    -1,
    2**32 - 1,
    2**64 - 1,
    1e308,
    "",
    "c",
    "\ud800",
    "é\n" * 3000,
    b"",
    {},
]


@pytest.mark.parametrize("seed", range(10))
def test_odd_input_never_panics_and_the_conversation_goes_on(seed: int) -> None:
    """A panic is a `BaseException`, so it would get past `suppress`."""
    rng = random.Random(seed)

    def odd() -> Any:
        return rng.choice(ODD)

    def respond() -> None:
        for request in tl.Driver(history):
            usage = {
                "input_tokens": odd(),
                "output_tokens": odd(),
                "cache_read_input_tokens": odd(),
            }
            content = [{"type": "tool_use", "id": "c", "name": odd(), "input": odd()}]
            request.respond(rng.choice([200, 200, 400]), {"content": content, "usage": usage})

    history = waiting(window=8000, read_file=lambda _: rng.choice([None, "", "a\nb\n"]))
    actions: list[Callable[[], object]] = [
        lambda: history.add_user(odd()),
        lambda: history.add_assistant(odd(), [tl.Call("c", "Run", odd())]),
        lambda: history.add_result(history.pending_calls[0], odd(), effect=tl.Wrote(odd())),
        lambda: history.add_result(
            history.pending_calls[0], "x", effect=tl.Read("a", odd(), odd())
        ),
        lambda: history.pin(odd(), odd()),
        respond,
    ]
    for _ in range(150):
        with contextlib.suppress(tl.ThroughlineError, IndexError):
            rng.choice(actions)()
    history.add_user("Still there?")
    assert "Still there?" in history.export()[-1]
