"""The tools of `agent.py` under LangChain's `create_agent`, with either way of handling context.

IT HAS NO GUARD, like `agent.py`, whose command line it takes. `--summarise-at TOKENS` uses
LangChain's own middleware for summaries and for prompt caching in place of Throughline's.
"""

import json
import os
from collections.abc import Callable
from typing import Any

from agent import SYSTEM, TOOLS, command_line, effect_of, instructions, log_path
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware, wrap_tool_call
from langchain.chat_models import init_chat_model
from langchain.tools.tool_node import ToolCallRequest
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import HumanMessage, ToolMessage, messages_from_dict, messages_to_dict
from langchain_core.tools import StructuredTool
from throughline import read_local_file
from throughline.langchain import ThroughlineMiddleware


@wrap_tool_call
def report_failure(request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
    try:
        return handler(request)
    except Exception as error:
        text = f"{type(error).__name__}: {error}"
        return ToolMessage(text, tool_call_id=request.tool_call["id"], status="error")


def main() -> None:
    parser = command_line()
    parser.add_argument("--summarise-at", type=int, metavar="TOKENS")
    parser.add_argument("--cache-ttl", choices=["5m", "1h"], default="5m", help="with the above")
    args = parser.parse_args()

    model = init_chat_model(f"anthropic:{args.model}", max_tokens=16_000)
    middleware: list[Any] = [report_failure]
    if args.summarise_at:
        middleware.append(SummarizationMiddleware(model, trigger=("tokens", args.summarise_at)))
        middleware.append(AnthropicPromptCachingMiddleware(ttl=args.cache_ttl))
    else:
        window = int(os.environ.get("CLAUDE_CODE_MAX_CONTEXT_TOKENS", 0)) or None
        middleware.append(
            ThroughlineMiddleware(window=window, effect_of=effect_of, read_file=read_local_file)
        )
    allowed = [name for name in TOOLS if name in args.allowedTools.split(",")]
    agent = create_agent(
        model,
        [StructuredTool.from_function(TOOLS[name], name=name) for name in allowed],
        system_prompt="\n\n".join([SYSTEM, *instructions().values()]),
        middleware=middleware,
    )

    # The messages are all the state that there is, so a file of them stands in for a checkpointer.
    path = log_path(".json", args.resume)
    messages: list[Any] = messages_from_dict(json.loads(path.read_text())) if path.exists() else []
    messages.append(HumanMessage(args.prompt))
    messages = agent.invoke({"messages": messages}, {"max_concurrency": 1})["messages"]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(messages_to_dict(messages)))
    print(messages[-1].text)


if __name__ == "__main__":
    main()
