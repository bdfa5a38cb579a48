"""The middleware in a real `create_agent`, judged by the requests that its model sends."""

import asyncio
import json
from typing import Any

import anthropic
import pytest
import throughline as tl
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from provider import MEMO, MODEL, Provider, Refuse, Say, call, size
from throughline.langchain import ThroughlineMiddleware

GO = {"messages": [("user", "Never touch vendor/.")]}


def run(lines: int = 200) -> str:
    """Runs the build."""
    return "some noise\n" * lines + "ticket: K-417\n" + "some noise\n" * lines


@pytest.fixture
def claude(provider: Provider) -> ChatAnthropic:
    return ChatAnthropic(model=MODEL, api_key="test", base_url=provider.url, max_tokens=1000)


@pytest.fixture(params=["anthropic", "openai"])
def model(request: pytest.FixtureRequest, provider: Provider, claude: ChatAnthropic) -> Any:
    if request.param == "anthropic":
        return claude
    return ChatOpenAI(model="gpt-4o", api_key="test", base_url=provider.url)


def agent(model: Any, checkpointer: Any = None, **options: Any) -> Any:
    middleware = [ThroughlineMiddleware(**options)]
    return create_agent(
        model,
        [run],
        system_prompt="Be brief. " * 600,
        middleware=middleware,
        checkpointer=checkpointer,
    )


def test_a_long_job_stays_in_its_window(model: Any, provider: Provider) -> None:
    provider.script = [Say("I think so. " * 300, [("run", {})])] * 20
    state = agent(model, window=16_000, effect_of=lambda _: tl.Wrote("out.bin")).invoke(GO)
    history = ThroughlineMiddleware().history(model, state["messages"])
    assert max(map(size, provider.bodies)) < 16_000
    assert "Never touch vendor/." in provider.last
    assert "out.bin" in str(history.pins)
    assert history.usage.fresh == sum(map(size, provider.bodies))


def test_an_overflow_is_mended(model: Any, provider: Provider) -> None:
    provider.limit = 12_000
    provider.script = [call("run")] * 15
    state = agent(model, economy=False).invoke(GO)
    assert state["messages"][-1].text == "Done."


def test_markers_and_thinking_reach_the_provider(claude: Any, provider: Provider) -> None:
    provider.script = [Say(calls=[("run", {})], thinking="Hm.")]
    agent(claude).invoke(GO)
    body = provider.bodies[-1]
    assert "cache_control" in body["system"][0]
    assert "cache_control" in body["messages"][-1]["content"][-1]
    assert body["messages"][1]["content"][0]["signature"] == "signed"


def test_recall_is_answered_unseen(model: Any, provider: Provider) -> None:
    recall = ("Recall", {"query": "ticket"})
    provider.script = [call("run", lines=9000), Say(calls=[recall, ("run", {"lines": 9001})])]
    state = asyncio.run(agent(model).ainvoke(GO))
    assert "K-417" not in json.dumps(provider.bodies[-2])
    assert "K-417" in provider.last
    assert [m.name for m in state["messages"] if isinstance(m, ToolMessage)] == ["run", "run"]


def test_a_new_process_goes_on_from_a_checkpoint(model: Any, provider: Provider) -> None:
    saver = InMemorySaver()
    thread = {"configurable": {"thread_id": "1"}}
    provider.script = [call("run")] * 15
    agent(model, saver, window=16_000).invoke(GO, thread)
    before = provider.bodies[-1]["messages"]
    state = agent(model, saver, window=16_000).invoke({"messages": [("user", "More.")]}, thread)
    history = ThroughlineMiddleware().history(model, state["messages"])
    assert len(provider.bodies[-1]["messages"]) == len(before) + 2
    assert history.usage.fresh == sum(map(size, provider.bodies))


def test_an_edited_message_is_honoured(model: Any, provider: Provider) -> None:
    same_agent = agent(model)
    provider.script = [call("run")]
    messages = same_agent.invoke(GO)["messages"]
    messages[2].content = "[redacted]"
    same_agent.invoke({"messages": [*messages, HumanMessage("More.")]})
    assert "[redacted]" in provider.last
    assert "K-417" not in provider.last


def test_a_thread_begun_without_it_is_taken_over(model: Any, provider: Provider) -> None:
    messages = [
        HumanMessage("Build."),
        AIMessage("", tool_calls=[{"id": "odd:id", "name": "run", "args": {}}]),
        ToolMessage("It built.", tool_call_id="odd:id"),
    ]
    agent(model).invoke({"messages": messages})
    assert "It built." in provider.last


def test_a_memo_is_not_streamed(claude: Any, provider: Provider) -> None:
    provider.script = [Say("I think so. " * 300, [("run", {})])] * 20
    stream = agent(claude, window=16_000).stream(GO, stream_mode="messages")
    streamed = "".join(chunk.text for chunk, _ in stream)
    assert provider.memo_requests > 0
    assert MEMO.strip() in provider.last
    assert MEMO not in streamed


def test_structured_output_comes_through(model: Any, provider: Provider) -> None:
    schema = {"title": "Verdict", "type": "object", "properties": {"ok": {"type": "boolean"}}}
    provider.script = [call("Verdict", ok=True)]
    judge = create_agent(
        model, [run], response_format=ToolStrategy(schema), middleware=[ThroughlineMiddleware()]
    )
    assert judge.invoke(GO)["structured_response"] == {"ok": True}


def test_the_models_own_exception_comes_through(claude: Any, provider: Provider) -> None:
    provider.script = [Refuse(401, "bad key")]
    with pytest.raises(anthropic.AuthenticationError):
        agent(claude).invoke(GO)


@pytest.mark.parametrize("kind", ["json", "file", "text"])
def test_a_tool_may_return_any_block(kind: str, claude: Any, provider: Provider) -> None:
    def look() -> list[dict[str, str]]:
        """Lists a folder."""
        return [{"type": kind, "name": "notes.txt"}]

    provider.script = [call("look")]
    create_agent(claude, [look], middleware=[ThroughlineMiddleware()]).invoke(GO)
    assert "notes.txt" in provider.last
