"""The real Claude Agent SDK drives `throughline`."""

from __future__ import annotations

import asyncio
import os
import unittest
from typing import Any
from unittest import mock

import claude_agent_sdk as sdk

from scripted import World, call, say


async def turn(client: sdk.ClaudeSDKClient, prompt: str) -> list[Any]:
    await client.query(prompt)
    return [message async for message in client.receive_response()]


class SdkTest(unittest.IsolatedAsyncioTestCase):
    def setUp(self) -> None:
        self.world = World()
        self.addCleanup(self.world.close)
        # The SDK passes its own environment on, so that is what has to be cleared.
        self.enterContext(mock.patch.dict(os.environ, self.world.environment, clear=True))

    def options(self, **chosen: Any) -> sdk.ClaudeAgentOptions:
        return sdk.ClaudeAgentOptions(cli_path="throughline", cwd=self.world.repo, **chosen)

    async def query(self, **chosen: Any) -> list[Any]:
        async with asyncio.timeout(120):
            return [message async for message in sdk.query(prompt="go", options=self.options(**chosen))]

    async def test_a_query_answers_and_resumes(self) -> None:
        self.world.script(say("Hello"))
        result = (await self.query())[-1]
        self.assertEqual(result.result, "Hello")
        await self.query(resume=result.session_id)
        self.assertIn("Hello", self.world.last_request())

    async def test_can_use_tool_changes_a_call_and_its_suggestion_lasts(self) -> None:
        asked = []

        async def can_use_tool(name: str, arguments: Any, context: Any) -> sdk.PermissionResultAllow:
            asked.append(name)
            if name == "Bash":
                return sdk.PermissionResultAllow(updated_input={"command": "touch instead"})
            return sdk.PermissionResultAllow(updated_permissions=context.suggestions)

        self.world.script(
            call("Bash", command="touch wanted"),
            call("Write", file_path="a", content="x"),
            call("Write", file_path="b", content="x"),
        )
        async with sdk.ClaudeSDKClient(self.options(can_use_tool=can_use_tool)) as client:
            await turn(client, "go")
        self.assertEqual(asked, ["Bash", "Write"])
        self.assertEqual(sorted(os.listdir(self.world.repo)), [".git", "a", "b", "instead"])

    async def test_hooks_refuse_a_call_and_add_context(self) -> None:
        async def failing(hook_input: Any, tool_use_id: str | None, context: Any) -> Any:
            raise RuntimeError("broken")

        async def remark(hook_input: Any, tool_use_id: str | None, context: Any) -> Any:
            return {"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": "REMARK"}}

        hooks = {
            "PreToolUse": [sdk.HookMatcher(matcher="Bash", hooks=[failing], on_failure="block")],
            "UserPromptSubmit": [sdk.HookMatcher(hooks=[remark])],
        }
        self.world.script(call("Bash", command="touch a"))
        await self.query(hooks=hooks, allowed_tools=["Bash"])
        self.assertFalse((self.world.repo / "a").exists())
        self.assertIn("REMARK", self.world.last_request())

    async def test_an_in_process_server_is_called(self) -> None:
        @sdk.tool("add", "Adds two numbers", {"a": int, "b": int})
        async def add(arguments: dict[str, int]) -> dict[str, Any]:
            return {"content": [say(f"SUM {arguments['a'] + arguments['b']}")]}

        dispatch = call("CallTool", arguments={"a": 2, "b": 3})
        dispatch["input"]["name"] = "mcp__calc__add"
        self.world.script(call("ToolSearch", query="add"), dispatch)
        servers = {"calc": sdk.create_sdk_mcp_server("calc", tools=[add])}
        options = self.options(mcp_servers=servers, allowed_tools=["mcp__calc__add"], tools=[])
        async with sdk.ClaudeSDKClient(options) as client:
            messages = await turn(client, "go")
            status = await client.get_mcp_status()
        self.assertIn("SUM 5", self.world.last_request())
        replies = [message for message in messages if isinstance(message, sdk.AssistantMessage)]
        self.assertEqual(getattr(replies[1].content[0], "name", None), "mcp__calc__add")
        self.assertEqual(status["mcpServers"], [{"name": "calc", "status": "connected"}])

    async def test_one_process_is_interrupted_and_changes_mode_and_model(self) -> None:
        self.world.script(call("Bash", command="touch held; sleep 600"), call("Write", file_path="a", content="x"))
        async with asyncio.timeout(120), sdk.ClaudeSDKClient(self.options(allowed_tools=["Bash"])) as client:
            running = asyncio.create_task(turn(client, "wait"))
            while not (self.world.repo / "held").exists():
                await asyncio.sleep(0.01)
            await client.interrupt()
            self.assertEqual((await running)[-1].subtype, "error_during_execution")
            await client.set_permission_mode("acceptEdits")
            await client.set_model("haiku")
            self.assertEqual((await turn(client, "write"))[-1].subtype, "success")
        self.assertTrue((self.world.repo / "a").exists())
        self.assertIn("haiku", self.world.provider.requests[-1]["model"])

    async def test_partial_messages_hold_the_text(self) -> None:
        self.world.script(say("Hello"))
        messages = await self.query(include_partial_messages=True)
        events = [message.event for message in messages if isinstance(message, sdk.StreamEvent)]
        self.assertIn({"type": "text_delta", "text": "Hello"}, [event.get("delta") for event in events])

    async def test_structured_output(self) -> None:
        self.world.script(call("StructuredOutput", n=7))
        schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
        messages = await self.query(output_format={"type": "json_schema", "schema": schema})
        self.assertEqual(messages[-1].structured_output, {"n": 7})

    async def test_an_agent_defined_in_code_is_delegated_to(self) -> None:
        self.world.script(call("Agent", prompt="look", subagent_type="critic"))
        await self.query(agents={"critic": sdk.AgentDefinition(description="Judges", prompt="BE HARSH")})
        self.assertIn("BE HARSH", str(self.world.provider.requests[1]["system"]))
