"""The stored results of the comparison, and each agent's figures drawn from them."""

import json
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from .machine import SetupError
from .request import Json

THROUGHLINE = "throughline"
# The agents of the comparison, in the table's order.
TITLES = {
    THROUGHLINE: "Throughline",
    "claude": "Claude Code",
    "claude-tuned": "Claude Code, tuned",
    "codex": "Codex",
    "opencode": "opencode",
    "pi": "pi",
    "pi-tuned": "pi, tuned",
}
# The model's two habits, as values of the referee's --shell-share.
TOOLS_ONLY = 0.0
HALF_SHELL = 0.5
HABITS = {TOOLS_ONLY: "tools only", HALF_SHELL: "half by shell"}


def job_of(result: Json) -> tuple[str, int, float]:
    return result["agent"], result["seed"], result["shell_share"]


def load(path: Path) -> list[Json]:
    if not path.exists():
        return []
    results = []
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        try:
            result = json.loads(line)
            job_of(result)
        except (ValueError, KeyError, TypeError) as error:
            raise SetupError(f"line {number} of {path} is not a result: {error!r}") from error
        results.append(result)
    return results


def store(path: Path, new: Json) -> None:
    """Add a result, in place of any earlier one for the same agent, seed and habit."""
    results = [result for result in load(path) if job_of(result) != job_of(new)]
    results.append(new)
    results.sort(key=job_of)
    path.write_text("".join(json.dumps(result) + "\n" for result in results))


@dataclass
class AgentResults:
    agent: str
    jobs: list[Json]

    @property
    def title(self) -> str:
        return TITLES[self.agent]

    @property
    def seeds(self) -> list[int]:
        return sorted({job["seed"] for job in self.jobs})

    def with_habit(self, habit: float) -> "AgentResults":
        return AgentResults(self.agent, [job for job in self.jobs if job["shell_share"] == habit])

    def mean(self, figure: str) -> float:
        return fmean(job[figure] for job in self.jobs)

    def percentage(self, figure: str) -> float:
        """The share, over all jobs, of a figure that each job gives as [so many, out of]."""
        part = sum(job[figure][0] for job in self.jobs)
        whole = sum(job[figure][1] for job in self.jobs)
        return float(100 * part / whole) if whole else 0

    def troubled_jobs(self) -> list[Json]:
        """The jobs whose figures are not those of a clean run."""
        troubled = []
        for job in self.jobs:
            if job["steps_done"] < job["steps"] or job["nudges"] or job["lost_edits"]:
                troubled.append(job)
        return troubled


def by_agent(results: list[Json], seeds: list[int]) -> list[AgentResults]:
    """Each agent's jobs on these seeds. An agent that has none is left out."""
    grouped = []
    for agent in TITLES:
        jobs = [job for job in results if job["agent"] == agent and job["seed"] in seeds]
        if jobs:
            grouped.append(AgentResults(agent, jobs))
    return grouped
