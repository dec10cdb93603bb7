#!/usr/bin/env python3
"""Draw the charts of docs/performance.md from its tables, and print their averages. For after one row has changed."""

import re
from pathlib import Path

from report import draw_chart, print_averages

DOCS = Path(__file__).resolve().parents[2] / "docs"

# A picture, and the table that follows it.
CHART_AND_TABLE = re.compile(r"^!\[(.+)\]\((images/.+)\)\n\n((?:\|.*\n)+)", re.MULTILINE)


def speed_ups_in(table: str) -> dict[str, float]:
    names, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    return {row[0]: float(row[names.index("Speed-up")]) for row in rows}


def main() -> None:
    for title, picture, table in CHART_AND_TABLE.findall((DOCS / "performance.md").read_text(encoding="utf-8")):
        print(title)
        ratios = speed_ups_in(table)
        print_averages(ratios)
        draw_chart(ratios, DOCS / picture)


if __name__ == "__main__":
    main()
