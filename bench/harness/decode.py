"""Read a request in each wire format, and refuse what the real service would refuse."""

from typing import Any

from .request import Block, Json, Malformed, Request, cache_lifetime, dump

MAX_CACHE_BREAKPOINTS = 4


def read_messages(body: Json) -> Request:
    """Anthropic Messages."""
    request = Request("messages", body)
    for tool in body.get("tools", []):
        if tool["name"] in request.tools:
            raise Malformed("tools: Tool names must be unique.")
        request.tools[tool["name"]] = tool.get("input_schema", {})
        if not tool.get("defer_loading"):
            schema = {key: value for key, value in tool.items() if key != "cache_control"}
            request.add("tools", "schema", dump(schema), cache_control=tool.get("cache_control"))

    for part in parts_of(body.get("system")):
        # Claude Code sends this line for the provider's use. It is not part of the prompt.
        if not part["text"].startswith("x-anthropic-billing-header"):
            request.add("system", "text", part["text"], cache_control=part.get("cache_control"))

    for message in body["messages"]:
        if not message["content"] and message["role"] != "system":
            raise Malformed("messages: all messages must have non-empty content")
        for part in parts_of(message["content"]):
            add_message_part(request, message["role"], part)

    # A breakpoint at the top level applies to the last block.
    if body.get("cache_control"):
        request.blocks[-1].ttl = cache_lifetime(body["cache_control"])
    check_breakpoints(request)
    check_pairs(request)
    return request


def add_message_part(request: Request, role: str, part: Json) -> None:
    cache_control = part.get("cache_control")
    if part["type"] == "tool_use":
        request.add(role, "call", part["name"] + dump(part["input"]), part["id"], cache_control)
    elif part["type"] == "tool_result":
        text = flatten(part.get("content"))
        request.add(role, "result", text, part["tool_use_id"], cache_control)
    elif part["type"] == "thinking":
        request.add(role, "thinking", part["thinking"], part.get("signature", ""))
    elif part["type"] == "text" and not part["text"].strip():
        raise Malformed("messages: text content blocks must be non-empty")
    else:
        request.add(role, "text", part.get("text", "[media]"), cache_control=cache_control)


def read_chat(body: Json) -> Request:
    """OpenAI Chat Completions."""
    request = Request("chat", body)
    for tool in body.get("tools", []):
        request.tools[tool["function"]["name"]] = tool["function"].get("parameters", {})
        request.add("tools", "schema", dump(tool))
    for message in body["messages"]:
        role = message["role"].replace("developer", "system")
        text = flatten(message.get("content"))
        if role == "tool":
            request.add("user", "result", text, message["tool_call_id"])
        elif text:
            request.add(role, "text", text)
        for call in message.get("tool_calls") or []:
            function = call["function"]
            request.add(role, "call", function["name"] + function["arguments"], call["id"])
    check_pairs(request)
    return request


def read_responses(body: Json) -> Request:
    """OpenAI Responses."""
    request = Request("responses", body)
    for tool in body.get("tools", []):
        request.tools[tool.get("name", tool["type"])] = tool.get("parameters", {})
        request.add("tools", "schema", dump(tool))
    if body.get("instructions"):
        request.add("system", "text", body["instructions"])
    for item in body["input"]:
        if item.get("type") == "function_call":
            request.add("assistant", "call", item["name"] + item["arguments"], item["call_id"])
        elif item.get("type") == "function_call_output":
            request.add("user", "result", flatten(item["output"]), item["call_id"])
        elif "role" in item:
            role = item["role"].replace("developer", "system")
            request.add(role, "text", flatten(item["content"]))
    check_pairs(request)
    return request


def flatten(content: Any) -> str:
    """The text of content that is a string, a list of parts, or absent."""
    if isinstance(content, list):
        return "\n".join(part.get("text", "[media]") for part in content)
    return content or ""


def parts_of(content: Any) -> list[Json]:
    """The parts of content that is a string, a list of parts, or absent."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content or []


def check_breakpoints(request: Request) -> None:
    lifetimes = [block.ttl for block in request.blocks if block.ttl]
    if len(lifetimes) > MAX_CACHE_BREAKPOINTS:
        raise Malformed(
            f"A maximum of {MAX_CACHE_BREAKPOINTS} blocks with cache_control may be provided. "
            f"Found {len(lifetimes)}."
        )
    if lifetimes != sorted(lifetimes, reverse=True):
        raise Malformed(
            "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block"
        )


def check_pairs(request: Request) -> None:
    """Every call is answered at once, by exactly one result, ahead of any other content."""
    seen: set[str] = set()
    unanswered: set[str] = set()
    amid_results = False
    # The extra block at the end catches calls that the request leaves open.
    for block in [*request.blocks, Block("user", "text", "")]:
        if block.kind == "result":
            if block.ident not in unanswered:
                raise Malformed(
                    f"unexpected `tool_use_id` found in `tool_result` blocks: {block.ident}"
                )
            unanswered.remove(block.ident)
            amid_results = bool(unanswered)
        elif unanswered and (amid_results or block.role != "assistant"):
            raise Malformed(
                "`tool_use` ids were found without `tool_result` blocks immediately after: "
                + min(unanswered)
            )
        elif block.kind == "call":
            if block.ident in seen:
                raise Malformed("`tool_use` ids must be unique")
            seen.add(block.ident)
            unanswered.add(block.ident)
