"""The examples and the manual's first program, run as programs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from provider import Provider, call

CRATE = Path(__file__).parent.parent


def python(provider: Provider, home: Path, *arguments: str | Path) -> str:
    env = {
        "HOME": str(home),
        "PATH": "/usr/bin:/bin",
        "PYTHONDONTWRITEBYTECODE": "1",
        "ANTHROPIC_BASE_URL": provider.url,
        "ANTHROPIC_API_KEY": "test",
    }
    return subprocess.check_output([sys.executable, *arguments], env=env, cwd=home, text=True)


@pytest.mark.parametrize("example", ["agent.py", "langchain_agent.py"])
def test_an_example_uses_its_tools_and_continues(
    example: str, provider: Provider, tmp_path: Path
) -> None:
    command = [CRATE / "examples" / example, "--allowedTools", "Read,Write,Edit,Bash"]
    provider.script = [
        call("Write", file_path="a.txt", content="one\n"),
        call("Edit", file_path="a.txt", old_string="one", new_string="two"),
        call("Read", file_path="a.txt"),
        call("Bash", command="exit 3"),
    ]
    assert python(provider, tmp_path, *command, "-p", "Begin.") == "Done.\n"
    python(provider, tmp_path, *command, "--continue", "-p", "More.")
    assert "1\\ttwo" in provider.last
    assert "Exit code 3" in provider.last


def test_the_example_goes_on_after_a_kill(provider: Provider, tmp_path: Path) -> None:
    command = [CRATE / "examples" / "agent.py", "--allowedTools", "Bash"]
    provider.script = [call("Bash", command="kill -9 $PPID")]
    with pytest.raises(subprocess.CalledProcessError):
        python(provider, tmp_path, *command, "-p", "Begin.")
    python(provider, tmp_path, *command, "--continue", "-p", "More.")
    assert "Interrupted, outcome unknown" in provider.last


def test_the_manuals_first_program_works(provider: Provider, tmp_path: Path) -> None:
    manual = (CRATE / "../../docs/developers/python.md").read_text()
    program = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0]
    (tmp_path / "README.md").write_text("A lexer for Forth.")
    provider.script = [call("read", path="README.md")]
    assert python(provider, tmp_path, "-c", program).startswith("Done.")
    assert "A lexer for Forth." in provider.last
