"""Writes the results into the docs: a table between two markers, and a bar chart."""

import html
import math
import os
import platform
import re
from collections.abc import Mapping
from pathlib import Path

from bench.frame import Bench, Timing

TABLE = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- /figures -->)", re.DOTALL)


def table(bench: Bench) -> str:
    kernel = ".".join(platform.release().split(".")[:2])
    lines = [
        f"Measured on Linux {kernel}, {platform.machine()}, with {os.cpu_count()} cores.\n",
        "| Measure | Figure | Target | From |",
        "| --- | --- | --- | --- |",
    ]
    for measure in bench.measures:
        target = measure.target + (" (**missed**)" if measure.missed else "")
        lines.append(f"| {measure.name} | {measure.value:.2f} | {target} | {measure.detail} |")
    return "\n".join(lines) + "\n"


def chart(timings: Mapping[str, Timing]) -> str:
    """Logarithmic, since a container takes a hundred times as long as the rest."""
    left, span, row, shortest = 230, 380, 26, 0.1
    longest = max(timing.median for timing in timings.values())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{row * len(timings) + 50}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="22" font-weight="bold">'
        "Median time to run /usr/bin/true (logarithmic, from 0.1 ms)</text>",
    ]
    for index, (name, timing) in enumerate(sorted(timings.items(), key=lambda i: i[1].median)):
        top = 38 + index * row
        width = span * math.log(timing.median / shortest) / math.log(longest / shortest)
        colour = "#5b3fd1" if name.startswith("nyxbox") else "#9aa0a6"
        parts += [
            f'<text x="{left - 8}" y="{top + 14}" text-anchor="end">{html.escape(name)}</text>',
            f'<rect x="{left}" y="{top}" width="{width:.0f}" height="18" fill="{colour}"/>',
            f'<text x="{left + width + 6:.0f}" y="{top + 14}">{timing.median:.1f} ms</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def write(bench: Bench, docs: Path) -> None:
    page = docs / "performance.md"
    page.write_text(TABLE.sub(lambda _: table(bench), page.read_text()))
    if bench.chart:
        (docs / "performance.svg").write_text(chart(bench.chart))
