"""Install the other agents, at fixed versions, in a folder of their own."""

import json
import os
import subprocess
import sys
from pathlib import Path

from .machine import SetupError, find_program

# Each peer's npm package and version, by the name of its program.
PACKAGES = {
    "claude": ("@anthropic-ai/claude-code", "2.1.358"),
    "codex": ("@openai/codex", "0.177.3"),
    "opencode": ("opencode-ai", "1.19.5"),
    "pi": ("@earendil-works/pi-coding-agent", "1.10.0"),
}
# The peers need a newer Node.js than many systems have, so one is installed beside them.
NODE = ("node", "24.24.0")


def default_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache) / "throughline-bench"


def package_of(peer: str) -> tuple[str, str]:
    return PACKAGES[peer.removesuffix("-tuned")]


def programs_in(folder: Path) -> Path:
    return folder / "node_modules/.bin"


def environment(folder: Path) -> dict[str, str]:
    """Our environment, with these peers ahead of any that the user has installed."""
    return os.environ | {"PATH": f"{programs_in(folder)}{os.pathsep}{os.environ['PATH']}"}


def install(peers: list[str], folder: Path) -> None:
    # Node.js goes first, since the others' install scripts run on it.
    for name, version in [NODE, *(package_of(peer) for peer in peers)]:
        if installed_version(name, folder) == version:
            continue
        print(f"Installing {name} {version} in {folder}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        command = [find_program("npm"), "install", "--prefix", str(folder), "--save-exact"]
        command += ["--no-audit", "--no-fund", "--loglevel", "error", f"{name}@{version}"]
        if subprocess.run(command, env=environment(folder), stdout=sys.stderr).returncode != 0:
            raise SetupError(f"npm could not install {name} {version}")


def installed_version(name: str, folder: Path) -> str | None:
    manifest = folder / "node_modules" / name / "package.json"
    if not manifest.exists():
        return None
    return str(json.loads(manifest.read_text())["version"])
