"""Turn what the model wants to do into a call of whichever tools the agent offers."""

import random
from pathlib import Path

from .request import Call, Json
from .steps import Span


class Tools:
    def __init__(self, root: Path, shell_share: float) -> None:
        self.root = root
        self.shell_share = shell_share
        self.schemas: dict[str, Json] = {}  # those of the latest request, by name

    def shell(self, command: str) -> Call:
        tool = self.find("bash", "exec_command")
        if not tool:
            raise LookupError("the agent offers no shell tool")
        return Call(tool, {self.parameter(tool, "command", "cmd"): command})

    def read(self, span: Span, insist_on_tool: bool = False) -> Call:
        tool = self.find("read")
        if not tool or (self.prefers_shell("read", span.path) and not insist_on_tool):
            lines = "1,$"
            if span.offset and span.limit:
                lines = f"{span.offset},{span.offset + span.limit - 1}"
            return self.shell(f"sed -n '{lines}p' {span.path}")
        arguments = self.path_argument(tool, span.path)
        if span.offset:
            arguments["offset"] = span.offset
            arguments["limit"] = span.limit
        return Call(tool, arguments)

    def write(self, path: str, content: str) -> Call:
        tool = self.find("write")
        if not tool:
            return self.shell(f"cat > {path} <<'END'\n{content}END")
        return Call(tool, self.path_argument(tool, path) | {"content": content})

    def edit(self, span: Span, new: str) -> Call:
        """Replace the span's line."""
        tool = self.find("edit")
        if not tool or self.prefers_shell("edit", span.line):
            script = (
                f"p='{span.path}';s=open(p).read();"
                f"open(p,'w').write(s.replace({span.line!r},{new!r}))"
            )
            return self.shell(f"python3 - <<'END'\n{script}\nEND")
        arguments = self.path_argument(tool, span.path)
        parameters = self.schemas[tool]["properties"]
        if "edits" in parameters and "old_string" not in parameters:
            arguments["edits"] = [{"oldText": span.line, "newText": new}]
        else:
            arguments[self.parameter(tool, "old_string", "oldString")] = span.line
            arguments[self.parameter(tool, "new_string", "newString")] = new
        return Call(tool, arguments)

    def prefers_shell(self, action: str, subject: str) -> bool:
        """Seeded by the action itself, so every agent gets the same answer whatever came before."""
        return random.Random(f"{action} {subject}").random() < self.shell_share

    def find(self, *names: str) -> str | None:
        """The agent's own name for a tool, given the names that it may have in lower case."""
        for tool in self.schemas:
            if tool.lower() in names:
                return tool
        return None

    def parameter(self, tool: str, *spellings: str) -> str:
        """The agent's own spelling of a parameter."""
        for spelling in spellings:
            if spelling in self.schemas[tool]["properties"]:
                return spelling
        raise LookupError(f"the agent's {tool} tool takes none of: {', '.join(spellings)}")

    def path_argument(self, tool: str, path: str) -> Json:
        return {self.parameter(tool, "file_path", "filePath", "path"): str(self.root / path)}
