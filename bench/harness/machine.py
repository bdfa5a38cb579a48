"""What the benchmark needs of the machine: some programs, a clock to move, and no network."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from glob import glob
from pathlib import Path

DEBIAN_PACKAGES = {"git": "git", "ip": "iproute2", "npm": "npm", "unshare": "util-linux"}
FAKETIME_PATTERNS = (
    "/usr/lib/*/faketime/libfaketime.so.1",
    "/usr/lib*/faketime/libfaketime.so.1",
)
# Set for the second run of a script, the one inside the namespace.
ISOLATED_VARIABLE = "REFEREE_ISOLATED"


class SetupError(Exception):
    """Something that the user has to put right. It is shown without a traceback."""


def find_program(name: str) -> str:
    # Some systems keep `ip` in a folder that is on root's PATH alone.
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    if not path:
        raise SetupError(f"`{name}` was not found. Debian has it in {DEBIAN_PACKAGES[name]}.")
    return path


def find_faketime() -> str:
    for pattern in FAKETIME_PATTERNS:
        if matches := glob(pattern):
            return matches[0]
    raise SetupError(
        "libfaketime was not found, and the user's pauses need it to move the agent's clock. "
        "Debian has it in libfaketime. The referee's --no-pauses does without."
    )


def check_isolation() -> list[str]:
    """Make sure that a job can run, and return the command that gives it a network of its own."""
    if sys.platform != "linux":
        raise SetupError("the benchmark needs Linux, for its network namespaces")
    find_program("git")
    find_program("ip")
    # Anyone but root needs a user namespace first.
    unshare = [find_program("unshare"), "-n" if os.geteuid() == 0 else "-rn"]
    probe = subprocess.run([*unshare, "true"], capture_output=True, text=True)
    if probe.returncode != 0:
        raise SetupError(
            f"cannot make a network namespace: {probe.stderr.strip()}. "
            "It takes unprivileged user namespaces, or root with CAP_SYS_ADMIN."
        )
    return unshare


def isolate() -> None:
    """Run this script again with only a loopback network, so agents reach only the provider."""
    if ISOLATED_VARIABLE not in os.environ:
        command = [*check_isolation(), sys.executable, *sys.argv]
        os.execve(command[0], command, os.environ | {ISOLATED_VARIABLE: "1"})
    subprocess.run([find_program("ip"), "link", "set", "lo", "up"], check=True)


@contextmanager
def scratch_folder(keep: bool) -> Iterator[Path]:
    # The path is in every call that names a file, so its length is billed. It ignores TMPDIR to be
    # as long on every machine.
    scratch = Path(tempfile.mkdtemp(prefix="ref", dir="/var/tmp"))
    try:
        yield scratch
    finally:
        if not keep:
            shutil.rmtree(scratch, ignore_errors=True)
