"""Cost against re-fetches, as an SVG picture."""

import math
from dataclasses import dataclass
from html import escape

from .results import HABITS, HALF_SHELL, THROUGHLINE, TOOLS_ONLY, AgentResults

Point = tuple[float, float]

WIDTH = 720
HEIGHT = 440
# The edges of the plotted area.
LEFT = 64
RIGHT = 696
TOP = 48
BOTTOM = 384

# The picture has no background, and these have a contrast of 4 or more on white and on black.
GREY = "#747c86"
ACCENT = "#d4580b"

FONT_SIZE = 14
CHARACTER_WIDTH = 7.6  # a generous guess, since the reader's font is not known
DOT_RADIUS = 4
RING_RADIUS = 7
LABEL_GAP = 4
MOST_TICKS = 8
# An axis reaches at least this far, as a multiple of its largest value.
ROOM_FOR_LABELS = 1.1


@dataclass
class Axis:
    """Runs from zero to a round number that is above every value."""

    step: int
    end: int
    start_pixel: int
    end_pixel: int

    @classmethod
    def covering(cls, values: list[float], start_pixel: int, end_pixel: int) -> "Axis":
        reach = max(values) * ROOM_FOR_LABELS
        step = 5
        while reach / step > MOST_TICKS:
            step *= 2
        end = step * (math.floor(reach / step) + 1)
        return cls(step, end, start_pixel, end_pixel)

    def ticks(self) -> range:
        return range(0, self.end + 1, self.step)

    def pixel(self, value: float) -> float:
        return round(self.start_pixel + (self.end_pixel - self.start_pixel) * value / self.end, 1)


@dataclass
class Box:
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other: "Box") -> bool:
        apart_across = self.right <= other.left or other.right <= self.left
        apart_down = self.bottom <= other.top or other.bottom <= self.top
        return not (apart_across or apart_down)


@dataclass
class Mark:
    """One agent: a point for each habit that it was run with."""

    title: str
    colour: str
    points: dict[float, Point]

    def box(self) -> Box:
        xs = [x for x, _ in self.points.values()]
        ys = [y for _, y in self.points.values()]
        return Box(
            min(xs) - RING_RADIUS,
            min(ys) - RING_RADIUS,
            max(xs) + RING_RADIUS,
            max(ys) + RING_RADIUS,
        )


def figures_by_habit(agent: AgentResults) -> dict[float, tuple[float, float]]:
    """The mean re-fetches and dollars, for each habit that the agent was run with."""
    figures = {}
    for habit in HABITS:
        own = agent.with_habit(habit)
        if own.jobs:
            figures[habit] = (own.mean("refetches"), own.mean("dollars"))
    return figures


def svg(agents: list[AgentResults]) -> str:
    all_figures: list[tuple[float, float]] = []
    for agent in agents:
        all_figures.extend(figures_by_habit(agent).values())
    across = Axis.covering([refetches for refetches, _ in all_figures], LEFT, RIGHT)
    up = Axis.covering([dollars for _, dollars in all_figures], BOTTOM, TOP)

    marks = []
    for agent in agents:
        points = {}
        for habit, (refetches, dollars) in figures_by_habit(agent).items():
            points[habit] = (across.pixel(refetches), up.pixel(dollars))
        colour = ACCENT if agent.agent == THROUGHLINE else GREY
        marks.append(Mark(agent.title, colour, points))

    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
        f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="{FONT_SIZE}" '
        'role="img">',
        "<title>Dollars against re-fetches for each agent. Less of both is better.</title>",
        *draw_axes(across, up),
        *draw_key(),
        *draw_marks(marks),
        "</svg>",
    ]
    return "\n".join(lines) + "\n"


def draw_axes(across: Axis, up: Axis) -> list[str]:
    shapes = []
    for tick in across.ticks():
        x = across.pixel(tick)
        shapes.append(line((x, TOP), (x, BOTTOM), GREY, opacity=0.2 if tick else 1))
        shapes.append(text(x, BOTTOM + 20, str(tick), anchor="middle"))
    for tick in up.ticks():
        y = up.pixel(tick)
        shapes.append(line((LEFT, y), (RIGHT, y), GREY, opacity=0.2 if tick else 1))
        shapes.append(text(LEFT - 8, y + 5, f"${tick}", anchor="end"))
    shapes.append(text((LEFT + RIGHT) / 2, BOTTOM + 44, "Re-fetches in one job", anchor="middle"))
    shapes.append(text(LEFT - 36, TOP - 20, "Cost of one job"))
    shapes.append(text(LEFT + 10, BOTTOM - 10, "Less of both is better"))
    return shapes


def draw_key() -> list[str]:
    y = TOP - 25
    return [
        dot((RIGHT - 220, y), GREY),
        text(RIGHT - 208, y + 5, HABITS[TOOLS_ONLY]),
        ring((RIGHT - 108, y), GREY),
        text(RIGHT - 94, y + 5, HABITS[HALF_SHELL]),
    ]


def draw_marks(marks: list[Mark]) -> list[str]:
    shapes = []
    taken = [mark.box() for mark in marks]
    for mark in marks:
        label = place_label(mark, taken)
        taken.append(label)
        tools_only = mark.points.get(TOOLS_ONLY)
        half_shell = mark.points.get(HALF_SHELL)
        if tools_only:
            shapes.append(dot(tools_only, mark.colour))
        if half_shell:
            shapes.append(ring(half_shell, mark.colour))
        if tools_only and half_shell:
            shapes.append(line(tools_only, half_shell, mark.colour))
        middle = (label.left + label.right) / 2
        shapes.append(text(middle, label.bottom - 2, mark.title, mark.colour, anchor="middle"))
    return shapes


def place_label(mark: Mark, taken: list[Box]) -> Box:
    """The first free place above, below, right or left of a mark. If none is free, above."""
    around = mark.box()
    width = len(mark.title) * CHARACTER_WIDTH
    centred = (around.left + around.right - width) / 2
    level = (around.top + around.bottom - FONT_SIZE) / 2
    corners = [
        (centred, around.top - FONT_SIZE - LABEL_GAP),
        (centred, around.bottom + LABEL_GAP),
        (around.right + LABEL_GAP, level),
        (around.left - LABEL_GAP - width, level),
    ]
    places = [Box(left, top, left + width, top + FONT_SIZE) for left, top in corners]
    for place in places:
        is_inside = place.left >= LEFT and place.right <= WIDTH
        if is_inside and not any(place.overlaps(other) for other in taken):
            return place
    return places[0]


def line(start: Point, end: Point, colour: str, opacity: float = 1) -> str:
    return (
        f'<line x1="{start[0]}" y1="{start[1]}" x2="{end[0]}" y2="{end[1]}" '
        f'stroke="{colour}" stroke-opacity="{opacity}"/>'
    )


def dot(centre: Point, colour: str) -> str:
    return f'<circle cx="{centre[0]}" cy="{centre[1]}" r="{DOT_RADIUS}" fill="{colour}"/>'


def ring(centre: Point, colour: str) -> str:
    return (
        f'<circle cx="{centre[0]}" cy="{centre[1]}" r="{RING_RADIUS}" '
        f'fill="none" stroke="{colour}" stroke-width="1.5"/>'
    )


def text(x: float, y: float, words: str, colour: str = GREY, anchor: str = "start") -> str:
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" fill="{colour}" text-anchor="{anchor}">'
        f"{escape(words)}</text>"
    )
