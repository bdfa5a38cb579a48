"""A conversation through the real SDKs, judged by the requests that they send."""

import asyncio
import base64
import json
from collections.abc import Callable
from typing import Any

import anthropic
import openai
import pytest
import throughline as tl
from provider import MEMO, MODEL, Provider, Refuse, Say, call, size

Start = Callable[..., tl.Conversation]
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def step(chat: tl.Conversation, provider: Provider, text: str, **result: Any) -> None:
    provider.script.append(call("Run"))
    chat.add_result(chat.reply().calls[0], text, **result)


def fill(chat: tl.Conversation, provider: Provider, steps: int = 25) -> None:
    for number in range(steps):
        step(chat, provider, f"line of output {number}\n" * 200)


def test_a_call_and_its_result_go_round(start_any: Start, provider: Provider) -> None:
    chat = start_any()
    provider.script = [call("Run", target="é", ratio=0.1)]
    chat.add_user("Build it.")
    (asked,) = chat.reply().calls
    assert (asked.name, asked.input) == ("Run", {"target": "é", "ratio": 0.1})
    chat.add_result(asked, "It built.")
    pieces: list[str] = []
    assert chat.reply(on_text=pieces.append).text == "Done."
    assert pieces == ["Done."]
    assert "It built." in provider.last


@pytest.mark.parametrize("api", ["anthropic", "responses", "chat"])
def test_an_async_client_works_and_recovers(api: Any, provider: Provider) -> None:
    sdk = anthropic.AsyncAnthropic if api == "anthropic" else openai.AsyncOpenAI
    provider.script = [Say(break_after=1), Say("Hello."), Say("A greeting.")]

    async def talk() -> list[str]:
        async with (
            sdk(api_key="test", base_url=provider.url) as client,
            tl.AsyncConversation(client, MODEL, api=api) as chat,
        ):
            chat.add_user("Hi")
            return [(await chat.reply()).text, await chat.ask("What was that?")]

    assert asyncio.run(talk()) == ["Hello.", "A greeting."]


def test_each_request_extends_the_last_and_is_marked(start: Start, provider: Provider) -> None:
    chat = start(system="Be brief. " * 1000)
    chat.add_user("Go.")
    provider.script = [Say(calls=[("Run", {})], thinking="Hm.")]
    chat.add_result(chat.reply().calls[0], "ok")
    fill(chat, provider, 2)
    marker = ', "cache_control": {"type": "ephemeral"}'
    earlier, later = (json.dumps(body["messages"]) for body in provider.bodies[-2:])
    assert later.replace(marker, "").startswith(earlier.replace(marker, "")[:-1])
    assert later.endswith(marker + "}]}]")
    assert '"signature": "signed"' in later


def test_a_long_job_stays_in_its_window_and_keeps_what_matters(
    start_any: Start, provider: Provider
) -> None:
    chat = start_any(window=16_000, instructions={"AGENTS.md": "Indent with tabs."})
    chat.add_user("Never touch vendor/.")
    chat.pin("goal", "Ship on Friday.")
    step(chat, provider, "Edited.", effect=tl.Wrote("src/lexer.py"))
    step(chat, provider, "error: boom", is_error=True, effect=tl.Ran("make check"))
    fill(chat, provider, 20)
    chat.compact()
    chat.reply()
    assert max(map(size, provider.bodies)) < 16_000
    assert chat.cuts[0].tokens_after < chat.cuts[0].tokens_before
    for kept in ("Never touch vendor/.", "Ship on Friday.", "Indent with tabs."):
        assert kept in provider.last
    assert chat.pins["goal"] == "Ship on Friday."
    assert "src/lexer.py" in str(chat.pins)
    assert "make check" in str(chat.pins)


def test_an_overflow_lowers_the_window(start_any: Start, provider: Provider) -> None:
    provider.limit = 12_000
    chat = start_any(economy=False)
    chat.add_user("Go.")
    fill(chat, provider, 15)
    assert chat.window <= 12_000


def test_recall_is_answered_unseen(start_any: Start, provider: Provider) -> None:
    chat = start_any()
    chat.add_user("Go.")
    step(chat, provider, "noise\n" * 20_000 + "ticket: K-417\n" + "noise\n" * 20_000)
    provider.script = [call("Recall", query="ticket"), Say("Found.")]
    assert chat.reply().text == "Found."
    assert "K-417" not in json.dumps(provider.bodies[-2])
    assert "K-417" in provider.last


def test_a_model_that_only_recalls_is_stopped(start: Start, provider: Provider) -> None:
    chat = start()
    chat.add_user("Go.")
    provider.script = [call("Recall", query="x")] * 30
    with pytest.raises(tl.ProviderError, match="only Recall"):
        chat.reply()


def test_a_malformed_call_is_not_handed_on(start_any: Start, provider: Provider) -> None:
    chat = start_any()
    chat.add_user("Go.")
    provider.script = [Say(calls=[("Run", "[1, 2]"), ("Run", {"n": 2})])]
    assert [asked.input for asked in chat.reply().calls] == [{"n": 2}]


def test_a_cut_restores_a_file_as_it_is_now(start: Start, provider: Provider) -> None:
    files = {"a.py": "old = 1\n"}
    chat = start(read_file=files.get)
    chat.add_user("Go.")
    step(chat, provider, files["a.py"], effect=tl.Read("a.py"))
    files["a.py"] = "new = 2\n"
    step(chat, provider, "Edited.", effect=tl.Wrote("a.py"))
    fill(chat, provider, 8)
    chat.compact()
    chat.reply()
    assert chat.cuts[-1].memo is not None
    assert MEMO.strip() in provider.last
    assert "new = 2" in provider.last
    assert "old = 1" not in provider.last


def test_a_file_that_a_command_changed_is_called_stale(start: Start, provider: Provider) -> None:
    files = {"a.py": "old = 1\n"}
    chat = start(read_file=files.get)
    chat.add_user("Go.")
    step(chat, provider, files["a.py"], effect=tl.Read("a.py"))
    step(chat, provider, "", effect=tl.Ran("ls"))
    files["a.py"] = "new = 2\n"
    step_without_notice = provider.last
    chat.reply()
    assert "has changed" not in step_without_notice
    assert "has changed" in provider.last


def test_cost_and_misses_are_read_from_the_usage(start: Start, provider: Provider) -> None:
    chat = start(system="Be brief. " * 5000, prices=tl.Prices(input=2, output=10))
    chat.add_user("Go.")
    fill(chat, provider, 2)
    prompts = sum(map(size, provider.bodies))
    assert chat.usage == tl.Usage(fresh=prompts, cache_read=0, cache_written=0, output=20)
    assert chat.cost == pytest.approx((2 * prompts + 10 * 20) / 1e6)
    assert [(miss.cause, miss.planned) for miss in chat.misses] == [("dropped", False)]


def test_a_withdrawn_pin_is_gone(start: Start) -> None:
    chat = start()
    chat.pin("goal", "Ship on Friday.")
    chat.unpin("goal")
    assert chat.pins == {}


def test_an_image_is_sent(start: Start, provider: Provider) -> None:
    chat = start()
    chat.add_user("Look.", images=[PNG])
    chat.reply()
    assert '"media_type": "image/png"' in provider.last


@pytest.mark.parametrize("broken", [Say(break_after=1), Say(error_event=True)])
def test_a_broken_stream_is_tried_again_as_often_as_the_client_allows(
    start_any: Start, provider: Provider, broken: Say
) -> None:
    chat = start_any()
    chat.add_user("Go.")
    provider.script = [broken] * 3 + [Say("Whole.")]
    with pytest.raises(tl.ProviderError) as raised:
        chat.reply()
    assert raised.value.kind == "transient"
    assert chat.reply().text == "Whole."


def test_a_refused_field_is_left_out(start: Start, provider: Provider) -> None:
    chat = start(system="Be brief. " * 1000)
    chat.add_user("Go.")
    provider.script = [Refuse(400, "unknown field cache_control")]
    chat.reply()
    assert "cache_control" not in provider.last


def test_a_refusal_names_its_cause(start_any: Start, provider: Provider) -> None:
    chat = start_any()
    chat.add_user("Go.")
    provider.script = [Refuse(401, "bad key")]
    with pytest.raises(tl.ProviderError, match="HTTP 401: bad key") as raised:
        chat.reply()
    assert type(raised.value.__cause__).__name__ == "AuthenticationError"


def test_a_server_that_has_gone_is_unreachable(provider: Provider) -> None:
    client = anthropic.Anthropic(api_key="test", base_url=provider.url, max_retries=0)
    provider.shutdown()
    provider.server_close()
    chat = tl.Conversation(client, MODEL)
    chat.add_user("Go.")
    with pytest.raises(tl.ProviderError) as raised:
        chat.reply()
    assert raised.value.kind == "unreachable"


def test_a_reply_needs_every_result(start: Start, provider: Provider) -> None:
    chat = start()
    chat.add_user("Go.")
    provider.script = [call("Run")]
    chat.reply()
    with pytest.raises(tl.UsageError, match="has no result"):
        chat.reply()


def test_the_wrong_kind_of_client_is_named(provider: Provider) -> None:
    with pytest.raises(tl.UsageError, match="needs AsyncConversation"):
        tl.Conversation(openai.AsyncOpenAI(api_key="test", base_url=provider.url), MODEL)
    with pytest.raises(tl.UsageError, match="not str"):
        tl.Conversation("client", MODEL)


def test_an_async_on_text_is_awaited(provider: Provider) -> None:
    shown = []

    async def show(text: str) -> None:
        shown.append(text)

    client = anthropic.AsyncAnthropic(api_key="test", base_url=provider.url)
    chat = tl.AsyncConversation(client, MODEL)
    chat.add_user("Hi")
    asyncio.run(chat.reply(on_text=show))
    assert shown == ["Done."]


def test_an_async_on_text_needs_an_async_conversation(start: Start) -> None:
    chat = start()
    chat.add_user("Hi")
    with pytest.raises(tl.UsageError, match="needs AsyncConversation"):
        chat.reply(on_text=asyncio.sleep)
