"""Run an agent, one process for each prompt, with a scratch home and none of our environment."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from .agents import configure
from .conditions import Conditions
from .machine import find_faketime


class Runner:
    def __init__(self, agent: str, scratch: Path, url: str, conditions: Conditions) -> None:
        self.root = scratch / "repo"
        self.log = scratch / "agent.log"
        self.url = url
        self.home = scratch / "home"
        self.home.mkdir()
        self.launch = configure(agent, self.home, url, conditions)
        self.process: subprocess.Popen[bytes] | None = None
        self.launched_at = 0.0
        self.cpu_seconds = 0.0

    def run(self, prompt: str, clock_offset: int = 0) -> None:
        """Give one prompt, and wait until the agent exits. Later prompts continue the first."""
        command = self.launch.later if self.process else self.launch.first
        env = self.environment(clock_offset)
        self.launched_at = time.perf_counter()
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*command, prompt],
                cwd=self.root,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            # Unlike Popen.wait, this says how much CPU time the process used.
            _, status, used = os.wait4(self.process.pid, 0)
            self.process.returncode = os.waitstatus_to_exitcode(status)
            self.cpu_seconds += used.ru_utime + used.ru_stime
        finally:
            self.kill()

    def environment(self, clock_offset: int) -> dict[str, str]:
        env = {
            "HOME": str(self.home),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "PWD": str(self.root),
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "test",
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "test",
        }
        if clock_offset:
            # Only the wall clock moves. Timers and the times of files stay real.
            env["LD_PRELOAD"] = find_faketime()
            env["FAKETIME"] = f"+{clock_offset}"
            env["FAKETIME_DONT_FAKE_MONOTONIC"] = "1"
            env["NO_FAKE_STAT"] = "1"
        return env | self.launch.env

    def kill(self) -> None:
        """Kill the agent, and whatever it left in its process group."""
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def peak_megabytes(self) -> float:
        return peak_megabytes(self.process.pid) if self.process else 0


def peak_megabytes(pid: int) -> float:
    """Peak resident memory of a process and its live descendants. 0 for one that has ended."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        kilobytes = int(status.split("VmHWM:")[1].split()[0])
        children = []
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += listing.read_text().split()
    except (OSError, IndexError):
        return 0
    return kilobytes / 1024 + sum(peak_megabytes(int(child)) for child in children)
