"""Between LangChain's messages and the engine's history, requests and responses."""

import base64
import binascii
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    HumanMessage,
    ToolCall,
    ToolMessage,
    convert_to_messages,
)

from throughline.errors import UsageError
from throughline.history import History, logger
from throughline.values import Call, Effect

Json = dict[str, Any]
EffectOf = Callable[[Call], Effect | None]


def add_messages(
    history: History, messages: Sequence[BaseMessage], effect_of: EffectOf | None
) -> None:
    """Adds the messages that the history has not seen."""
    calls = {call.id: call for call in history.pending_calls}
    for message in messages:
        if isinstance(message, AIMessage):
            given = [Call(c["id"] or "", c["name"], c["args"]) for c in message.tool_calls]
            history.add_assistant(str(message.text), given)
            # The engine may have replaced an id, and the results still have the old one.
            calls = {old.id: new for old, new in zip(given, history.pending_calls, strict=False)}
            continue
        text, images = _text_and_images(message)
        if isinstance(message, ToolMessage):
            # LangChain also answers malformed calls, which were never added.
            if call := calls.pop(message.tool_call_id, None):
                effect = effect_of(call) if effect_of else None
                is_error = message.status == "error"
                history.add_result(call, text, is_error=is_error, effect=effect, images=images)
        elif text.strip() or images:
            history.add_user(text, images=images)


def _text_and_images(message: BaseMessage) -> tuple[str, list[bytes]]:
    texts = []
    images = []
    for block in message.content_blocks:
        if block["type"] == "text" and "text" in block:
            texts.append(block["text"])
        elif block["type"] == "image" and "base64" in block:
            try:
                images.append(base64.b64decode(block["base64"]))
            except binascii.Error as error:
                raise UsageError(f"an image is not in base64: {error}") from error
        elif isinstance(message, ToolMessage):
            # The result is in the agent's state already, so an error would end the thread for good.
            logger.warning("a tool returned a block of type `%s`, sent as JSON", block["type"])
            texts.append(_as_json(block))
        else:
            raise UsageError(
                f"a message has a block of type `{block['type']}` that the engine cannot hold: "
                "it takes text, and images in base64"
            )
    return "\n".join(texts), images


def _as_json(block: Mapping[str, Any]) -> str:
    fields = dict(block["value"] if block["type"] == "non_standard" else block)
    if "base64" in fields:
        fields["base64"] = "(left out: only text and images can be shown)"
    return json.dumps(fields, ensure_ascii=False, default=str)


def from_anthropic_body(body: Json) -> list[AnyMessage]:
    """`ChatAnthropic` passes blocks in its provider's format on, with their cache markers."""
    return [
        HumanMessage(turn["content"]) if turn["role"] == "user" else AIMessage(turn["content"])
        for turn in body["messages"]
    ]


def from_chat_body(body: Json) -> list[Any]:
    return convert_to_messages([turn for turn in body["messages"] if turn["role"] != "system"])


def to_anthropic_response(message: AIMessage) -> Json:
    content: list[Mapping[str, Any]] = []
    for block in message.content_blocks:
        if block["type"] == "text":
            content.append({"type": "text", "text": block["text"]})
        elif block["type"] == "reasoning" and "signature" in block.get("extras", {}):
            thought = block.get("reasoning", "")
            signature = block["extras"]["signature"]
            content.append({"type": "thinking", "thinking": thought, "signature": signature})
        elif block["type"] == "non_standard" and block["value"].get("type") == "redacted_thinking":
            content.append({"type": "redacted_thinking", "data": block["value"]["data"]})
    for call in [*message.tool_calls, *message.invalid_tool_calls]:
        content.append(
            {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["args"]}
        )
    stop = message.response_metadata.get("stop_reason") or "end_turn"
    response: Json = {"content": content, "stop_reason": stop}
    if usage := message.usage_metadata:
        details: Mapping[str, Any] = usage.get("input_token_details", {})
        read = details.get("cache_read")
        long = details.get("ephemeral_1h_input_tokens") or 0
        short = details.get("ephemeral_5m_input_tokens") or details.get("cache_creation") or 0
        response["usage"] = {
            "input_tokens": usage["input_tokens"] - (read or 0) - short - long,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": short + long,
            "cache_creation": {
                "ephemeral_5m_input_tokens": short,
                "ephemeral_1h_input_tokens": long,
            },
            "output_tokens": usage["output_tokens"],
        }
    return response


def to_chat_response(message: AIMessage) -> Json:
    calls = []
    for call in [*message.tool_calls, *message.invalid_tool_calls]:
        arguments = call["args"] if isinstance(call["args"], str) else json.dumps(call["args"])
        calls.append({"id": call["id"], "function": {"name": call["name"], "arguments": arguments}})
    choice = {
        "message": {"role": "assistant", "content": str(message.text), "tool_calls": calls},
        "finish_reason": "length" if _is_cut_off(message) else "stop",
    }
    response: Json = {"choices": [choice]}
    if usage := message.usage_metadata:
        read = usage.get("input_token_details", {}).get("cache_read")
        response["usage"] = {
            "prompt_tokens": usage["input_tokens"],
            "prompt_tokens_details": {"cached_tokens": read},
            "completion_tokens": usage["output_tokens"],
        }
    return response


def _is_cut_off(message: AIMessage) -> bool:
    """Each integration has its own name for this. A memo that was cut off must not be used."""
    keys = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
    reasons = {str(message.response_metadata.get(key)).lower() for key in keys}
    return bool(reasons & {"length", "max_tokens", "incomplete"})


def keep_only_calls(message: AIMessage, calls: list[Call]) -> None:
    """Leaves in a reply the calls that are the agent's to run, with the ids that the engine has."""
    if [call["id"] for call in message.tool_calls] == [call.id for call in calls] and (
        not message.invalid_tool_calls
    ):
        return
    message.tool_calls = [
        ToolCall(type="tool_call", id=call.id, name=call.name, args=call.input) for call in calls
    ]
    message.invalid_tool_calls = []
    # Providers' own forms of the calls would contradict `tool_calls`.
    message.content = str(message.text)
    message.additional_kwargs.pop("tool_calls", None)
