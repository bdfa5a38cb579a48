"""A small coding agent on the `anthropic` client.

IT HAS NO GUARD. It runs every command and writes every file that the model asks for, with your
rights and your environment, and never asks. Run it only in a container that you can throw away.

    python agent.py --allowedTools Read,Write,Edit,Bash [--continue] -p "Fix the failing test"
"""

import argparse
import hashlib
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import anthropic
import throughline as tl

SYSTEM = "You are a coding agent. Read a file before you edit it, and check your work."


def read(file_path: str, offset: int = 1, limit: int = 2000) -> str:
    """Shows `limit` numbered lines of a file, from line `offset`."""
    lines = Path(file_path).read_text(errors="replace").removesuffix("\n").split("\n")
    numbered = [f"{number}\t{line}\n" for number, line in enumerate(lines, 1)]
    return "".join(numbered[max(offset, 1) - 1 :][:limit])


def write(file_path: str, content: str) -> str:
    """Creates or replaces a file."""
    Path(file_path).parent.mkdir(parents=True, exist_ok=True)
    Path(file_path).write_text(content)
    return "Written."


def edit(file_path: str, old_string: str, new_string: str) -> str:
    """Replaces text that occurs exactly once in a file."""
    text = Path(file_path).read_bytes().decode()
    if text.count(old_string) != 1:
        raise ValueError(f"old_string occurs {text.count(old_string)} times, not once")
    Path(file_path).write_bytes(text.replace(old_string, new_string).encode())
    return "Edited."


def bash(command: str) -> str:
    """Runs a command, and shows what it printed."""
    done = subprocess.run(["bash", "-c", command], input=b"", capture_output=True)
    output = (done.stdout + done.stderr).decode(errors="replace")
    if done.returncode != 0:
        raise RuntimeError(f"{output}\nExit code {done.returncode}")
    return output


TOOLS: dict[str, Callable[..., str]] = {"Read": read, "Write": write, "Edit": edit, "Bash": bash}


def effect_of(call: tl.Call) -> tl.Effect | None:
    """What a call does, so that cuts can keep the files in use and the commands that fail."""
    match call.name, call.input:
        case "Read", {"file_path": str(path), "offset": int(first)} if path and first > 0:
            return tl.Read(os.path.relpath(path), first)
        case "Read", {"file_path": str(path)} if path:
            return tl.Read(os.path.relpath(path))
        case "Write" | "Edit", {"file_path": str(path)} if path:
            return tl.Wrote(os.path.relpath(path))
        case "Bash", {"command": str(command)}:
            return tl.Ran(command)
    return None


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="A coding agent with NO GUARD: it never asks.")
    parser.add_argument("-p", dest="prompt", required=True)
    parser.add_argument("--model", default="claude-sonnet-4-6")
    parser.add_argument("--allowedTools", default="Read", help="of Read,Write,Edit,Bash")
    parser.add_argument("--continue", dest="resume", action="store_true")
    return parser


def log_path(suffix: str, resume: bool) -> Path:
    """A new file for this directory's conversation, or the latest one."""
    project = hashlib.sha256(os.fsencode(Path.cwd())).hexdigest()[:16]
    folder = Path.home() / ".throughline-example" / project
    new = folder / f"{time.time_ns()}{suffix}"
    return max(folder.glob(f"*{suffix}"), default=new) if resume else new


def instructions() -> dict[str, str]:
    found = [name for name in ("CLAUDE.md", "AGENTS.md") if Path(name).is_file()]
    return {name: Path(name).read_text(errors="replace") for name in found[:1]}


def main() -> None:
    args = command_line().parse_args()
    allowed = {name: tool for name, tool in TOOLS.items() if name in args.allowedTools.split(",")}
    chat = tl.Conversation(
        anthropic.Anthropic(),
        args.model,
        system=SYSTEM,
        tools=[anthropic.beta_tool(tool, name=name).to_dict() for name, tool in allowed.items()],
        instructions=instructions(),
        window=int(os.environ.get("CLAUDE_CODE_MAX_CONTEXT_TOKENS", 0)) or None,
        path=log_path(".jsonl", args.resume),
        read_file=tl.read_local_file,
    )
    chat.add_user(args.prompt)
    while (reply := chat.reply()).calls:
        for call in reply.calls:
            try:
                text, failed = allowed[call.name](**call.input), False
            except Exception as error:
                text, failed = f"{type(error).__name__}: {error}", True
            chat.add_result(call, text, is_error=failed, effect=effect_of(call))
    print(reply.text)


if __name__ == "__main__":
    try:
        main()
    except tl.ThroughlineError as error:
        sys.exit(f"error: {error}")
