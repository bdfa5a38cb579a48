"""How each agent is pointed at the provider and given a prompt. All else is left at its default."""

import json
import os
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from .conditions import Conditions
from .machine import SetupError

PEERS = ("claude", "claude-tuned", "codex", "opencode", "pi", "pi-tuned")
# The smallest auto-compact window that Claude Code accepts.
CLAUDE_TUNED_WINDOW = 100_000
# Where a thrifty user of pi would have it compact.
PI_TUNED_WINDOW = 80_000
PI_SMALLEST_RESERVE = 4000


@dataclass
class Launch:
    """The commands for the first turn and for each later one. The prompt is appended to them."""

    first: list[str]
    later: list[str]
    env: dict[str, str] = field(default_factory=dict)


def command_of(agent: str) -> list[str]:
    """The words that start an agent, which is a peer's name or a command line."""
    try:
        words = [agent.removesuffix("-tuned")] if agent in PEERS else shlex.split(agent)
    except ValueError as error:
        raise SetupError(f"cannot read the command line {agent!r}: {error}") from error
    if not words:
        raise SetupError("the agent's command line is empty")
    if not shutil.which(words[0]):
        hint = " (bench/compare --install-only installs the peers)" if agent in PEERS else ""
        raise SetupError(f"no program {words[0]!r} was found{hint}")
    if "/" in words[0]:
        # The agent starts in the job's repository, where a relative path would lead nowhere.
        words[0] = os.path.abspath(words[0])
    return words


def configure(agent: str, home: Path, url: str, conditions: Conditions) -> Launch:
    """Write the agent's settings into its scratch home, and say how to start it."""
    if agent == "codex":
        return codex(home, url, conditions)
    if agent == "opencode":
        return opencode(home, url, conditions)
    if agent in ("pi", "pi-tuned"):
        return pi(home, url, conditions, tuned=agent == "pi-tuned")
    if agent in ("claude", "claude-tuned"):
        return claude(conditions, tuned=agent == "claude-tuned")
    return with_claude_flags(agent, conditions)


def with_claude_flags(agent: str, conditions: Conditions) -> Launch:
    """Any agent that takes Claude Code's flags and variables, as Throughline does."""
    command = [*command_of(agent), "--allowedTools", "Read,Write,Edit,Bash"]
    if "--model" not in agent:
        command += ["--model", conditions.model]
    env = {"CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(conditions.window)}
    return Launch([*command, "-p"], [*command, "--continue", "-p"], env)


def claude(conditions: Conditions, tuned: bool) -> Launch:
    launch = with_claude_flags("claude", conditions)
    launch.env["CLAUDE_CODE_DISABLE_1M_CONTEXT"] = "1" if conditions.window <= 200_000 else "0"
    launch.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    if tuned:
        launch.env["CLAUDE_CODE_AUTO_COMPACT_WINDOW"] = str(CLAUDE_TUNED_WINDOW)
    return launch


def codex(home: Path, url: str, conditions: Conditions) -> Launch:
    config = f"""model = "gpt-5.5"
model_provider = "local"
model_context_window = {conditions.window}
[analytics]
enabled = false
[model_providers.local]
name = "local"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""
    save(home / ".codex/config.toml", config)
    command = ["codex", "exec", "--sandbox", "danger-full-access"]
    return Launch(command, [*command, "resume", "--last"])


def opencode(home: Path, url: str, conditions: Conditions) -> Launch:
    limit = {"context": conditions.window, "output": min(32_000, conditions.window // 4)}
    provider = {"options": {"baseURL": f"{url}/v1"}, "models": {conditions.model: {"limit": limit}}}
    save(home / ".config/opencode/opencode.json", json.dumps({"provider": {"anthropic": provider}}))
    command = ["opencode", "run", "--pure", "--auto", "-m", f"anthropic/{conditions.model}"]
    env = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"}
    return Launch(command, [*command, "--continue"], env)


def pi(home: Path, url: str, conditions: Conditions, tuned: bool) -> Launch:
    overrides = {conditions.model: {"contextWindow": conditions.window}}
    provider = {"baseUrl": url, "modelOverrides": overrides}
    save(home / ".pi/agent/models.json", json.dumps({"providers": {"anthropic": provider}}))
    if tuned:
        reserve = max(conditions.window - PI_TUNED_WINDOW, PI_SMALLEST_RESERVE)
        settings = {"compaction": {"reserveTokens": reserve}}
        save(home / ".pi/agent/settings.json", json.dumps(settings))
    command = ["pi", "--offline", "-p", "--model", f"anthropic/{conditions.model}"]
    return Launch(command, [*command, "--continue"])


def save(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
