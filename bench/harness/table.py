"""The comparison as a Markdown table, with notes on whatever the table alone would hide."""

from collections.abc import Callable
from dataclasses import dataclass

from .results import HABITS, HALF_SHELL, THROUGHLINE, TOOLS_ONLY, AgentResults


@dataclass
class Row:
    title: str
    measure: Callable[[AgentResults], float]
    habit: float | None = None  # None for the jobs of both habits together
    decimals: int = 0
    unit: str = ""
    more_is_better: bool = False

    def value(self, agent: AgentResults) -> float | None:
        """Rounded as it is shown, so that two cells which look equal are ranked equal."""
        if self.habit is not None:
            agent = agent.with_habit(self.habit)
        if not agent.jobs:
            return None
        return round(self.measure(agent), self.decimals)

    def beats(self, one: AgentResults, other: AgentResults) -> bool:
        value = self.value(one)
        other_value = self.value(other)
        if value is None or other_value is None:
            return False
        return value > other_value if self.more_is_better else value < other_value

    def cell(self, agent: AgentResults, everyone: list[AgentResults]) -> str:
        value = self.value(agent)
        if value is None:
            return "not run"
        text = f"{value:,.{self.decimals}f}{self.unit}"
        is_best = not any(self.beats(other, agent) for other in everyone)
        return f"**{text}**" if is_best else text


def mean_row(title: str, figure: str, habit: float | None = None, decimals: int = 0) -> Row:
    if habit is not None:
        title = f"{title}, {HABITS[habit]}"
    return Row(title, lambda agent: agent.mean(figure), habit, decimals)


def share_row(title: str, figure: str) -> Row:
    return Row(title, lambda agent: agent.percentage(figure), unit="%", more_is_better=True)


ROWS = [
    mean_row("Dollars", "dollars", TOOLS_ONLY, decimals=2),
    mean_row("Dollars", "dollars", HALF_SHELL, decimals=2),
    mean_row("Re-fetches", "refetches", TOOLS_ONLY),
    mean_row("Re-fetches", "refetches", HALF_SHELL),
    mean_row("Requests without the task in view", "calls_without_task"),
    share_row("User's rules in view at the end", "user_rules_kept"),
    share_row("Changed files named at the end", "changed_files_named"),
    share_row("Early values found again", "old_values_found"),
    mean_row("Tokens in the first prompt", "first_prompt"),
]


def markdown(agents: list[AgentResults], seeds: list[int]) -> str:
    lines = [table_line(["", *(agent.title for agent in agents)])]
    lines.append("|---|" + "--:|" * len(agents))
    for row in ROWS:
        lines.append(table_line([row.title, *(row.cell(agent, agents) for agent in agents)]))
    lines.append("")
    lines.append(f"Means for one job, over {name_seeds(seeds)}. The best of each row is in bold.")
    lines += caveats(agents, seeds)
    if losses := where_peers_are_better(agents):
        lines += ["", "Where a peer does better than Throughline:", "", *losses]
    return "\n".join(lines)


def table_line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def name_seeds(seeds: list[int]) -> str:
    if len(seeds) == 1:
        return f"seed {seeds[0]}"
    return f"seeds {', '.join(map(str, seeds[:-1]))} and {seeds[-1]}"


def name_jobs(agent: AgentResults) -> str:
    if len(agent.jobs) == len(agent.seeds) * len(HABITS):
        return name_seeds(agent.seeds)
    parts = []
    for habit, habit_name in HABITS.items():
        if seeds := agent.with_habit(habit).seeds:
            parts.append(f"{name_seeds(seeds)} ({habit_name})")
    return " and ".join(parts)


def caveats(agents: list[AgentResults], seeds: list[int]) -> list[str]:
    notes = []
    pythons: set[str] = set()
    for agent in agents:
        if len(agent.jobs) < len(seeds) * len(HABITS):
            notes.append(f"{agent.title} was run only on {name_jobs(agent)}.")
        if troubled := agent.troubled_jobs():
            notes.append(
                f"{agent.title} stopped early or lost an edit in {len(troubled)} of its "
                f"{len(agent.jobs)} jobs."
            )
        pythons.update(job["python"] for job in agent.jobs)
    if len(pythons) > 1:
        notes.append(
            "The agents did not all get the same jobs: they were made from the libraries of "
            f"Python {' and '.join(sorted(pythons))}."
        )
    return notes


def where_peers_are_better(agents: list[AgentResults]) -> list[str]:
    """One list item for each row in which Throughline is beaten."""
    ours = next((agent for agent in agents if agent.agent == THROUGHLINE), None)
    if not ours:
        return []
    items = []
    for row in ROWS:
        if better := [agent.title for agent in agents if row.beats(agent, ours)]:
            items.append(f"- {row.title}: {'; '.join(better)}.")
    return items
