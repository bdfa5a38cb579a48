"""Write a reply in each wire format."""

from dataclasses import dataclass

from .request import Json, Reply, Request, Usage, dump

# A call's arguments are sent in two pieces, split here, so that an agent has to join them.
ARGUMENTS_SPLIT = 9


@dataclass
class Event:
    """One server-sent event."""

    data: Json | str
    name: str = ""


def event_stream(events: list[Event]) -> str:
    lines = []
    for event in events:
        if event.name:
            lines.append(f"event: {event.name}\n")
        data = event.data if isinstance(event.data, str) else dump(event.data)
        lines.append(f"data: {data}\n\n")
    return "".join(lines)


def write_messages(request: Request, reply: Reply, usage: Usage, ident: str) -> list[Event]:
    """Anthropic Messages, streamed."""
    events: list[Json] = [
        {"type": "message_start", "message": empty_message(request, usage, ident)},
        {"type": "ping"},
    ]
    for index, (start, deltas) in enumerate(streamed_blocks(reply)):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        for delta in deltas:
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    events.append(
        {
            "type": "message_delta",
            "delta": {"stop_reason": stop_reason(reply), "stop_sequence": None},
            "usage": {"output_tokens": usage.output},
        }
    )
    events.append({"type": "message_stop"})
    return [Event(event, name=event["type"]) for event in events]


def whole_message(request: Request, reply: Reply, usage: Usage, ident: str) -> Json:
    """Anthropic Messages, not streamed. Some agents fall back on this after a broken stream."""
    message = empty_message(request, usage, ident)
    content = message["content"]
    if reply.thinking:
        content.append(
            {"type": "thinking", "thinking": reply.thinking, "signature": reply.signature}
        )
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    for call in reply.calls:
        content.append(
            {"type": "tool_use", "id": call.ident, "name": call.tool, "input": call.arguments}
        )
    message["stop_reason"] = stop_reason(reply)
    message["usage"]["output_tokens"] = usage.output
    return message


def empty_message(request: Request, usage: Usage, ident: str) -> Json:
    return {
        "id": f"msg_{ident}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.fresh,
            "cache_read_input_tokens": usage.read,
            "cache_creation_input_tokens": usage.written + usage.written_1h,
            "cache_creation": {
                "ephemeral_5m_input_tokens": usage.written,
                "ephemeral_1h_input_tokens": usage.written_1h,
            },
            "output_tokens": 1,
        },
    }


def streamed_blocks(reply: Reply) -> list[tuple[Json, list[Json]]]:
    """Each content block of a reply, as its empty start and the deltas that fill it."""
    blocks: list[tuple[Json, list[Json]]] = []
    if reply.thinking:
        deltas = [
            {"type": "thinking_delta", "thinking": reply.thinking},
            {"type": "signature_delta", "signature": reply.signature},
        ]
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if reply.text:
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": reply.text}]))
    for call in reply.calls:
        arguments = dump(call.arguments)
        start = {"type": "tool_use", "id": call.ident, "name": call.tool, "input": {}}
        deltas = [
            {"type": "input_json_delta", "partial_json": arguments[:ARGUMENTS_SPLIT]},
            {"type": "input_json_delta", "partial_json": arguments[ARGUMENTS_SPLIT:]},
        ]
        blocks.append((start, deltas))
    return blocks


def stop_reason(reply: Reply) -> str:
    if reply.cut_off:
        return "max_tokens"
    return "tool_use" if reply.calls else "end_turn"


def write_chat(request: Request, reply: Reply, usage: Usage, ident: str) -> list[Event]:
    """OpenAI Chat Completions."""
    head = {
        "id": f"chatcmpl-{ident}",
        "object": "chat.completion.chunk",
        "created": 0,
        "model": request.body["model"],
    }

    def chunk(delta: Json, finish: str | None = None) -> Event:
        return Event(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    events = [chunk({"role": "assistant", "content": reply.text})]
    for index, call in enumerate(reply.calls):
        opening = {
            "index": index,
            "id": call.ident,
            "type": "function",
            "function": {"name": call.tool, "arguments": ""},
        }
        arguments = {"index": index, "function": {"arguments": dump(call.arguments)}}
        events.append(chunk({"tool_calls": [opening]}))
        events.append(chunk({"tool_calls": [arguments]}))
    events.append(chunk({}, finish_reason(reply)))

    if request.body.get("stream_options", {}).get("include_usage"):
        counts = {
            "prompt_tokens": usage.prompt,
            "completion_tokens": usage.output,
            "total_tokens": usage.prompt + usage.output,
            "prompt_tokens_details": {"cached_tokens": usage.read},
        }
        events.append(Event(head | {"choices": [], "usage": counts}))
    events.append(Event("[DONE]"))
    return events


def finish_reason(reply: Reply) -> str:
    if reply.cut_off:
        return "length"
    return "tool_calls" if reply.calls else "stop"


def write_responses(request: Request, reply: Reply, usage: Usage, ident: str) -> list[Event]:
    """OpenAI Responses."""
    head = {"id": f"resp_{ident}", "object": "response", "model": request.body["model"]}
    items = output_items(reply, ident)
    events: list[Json] = [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}}
    ]
    for index, item in enumerate(items):
        empty: Json
        delta: Json
        if item["type"] == "message":
            empty = item | {"content": []}
            delta = {"type": "response.output_text.delta", "content_index": 0, "delta": reply.text}
        else:
            empty = item | {"arguments": ""}
            delta = {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
        events.append({"type": "response.output_item.added", "output_index": index, "item": empty})
        events.append(delta | {"output_index": index, "item_id": item["id"]})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})

    response = dict(head)
    if reply.cut_off:
        response["incomplete_details"] = {"reason": "max_output_tokens"}
    response["status"] = "incomplete" if reply.cut_off else "completed"
    response["output"] = items
    response["usage"] = {
        "input_tokens": usage.prompt,
        "input_tokens_details": {"cached_tokens": usage.read},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.prompt + usage.output,
    }
    events.append({"type": f"response.{response['status']}", "response": response})
    return [
        Event(event | {"sequence_number": number}, name=event["type"])
        for number, event in enumerate(events)
    ]


def output_items(reply: Reply, ident: str) -> list[Json]:
    items: list[Json] = [
        {
            "type": "message",
            "id": f"msg_{ident}",
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
        }
    ]
    for call in reply.calls:
        items.append(
            {
                "type": "function_call",
                "id": f"fc_{call.ident}",
                "call_id": call.ident,
                "name": call.tool,
                "arguments": dump(call.arguments),
                "status": "completed",
            }
        )
    return items
