"""Markdown tables: printed a row at a time as a benchmark goes, or drawn into a page."""

import re
from collections.abc import Iterable, Mapping
from typing import Any


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def table(names: list[str], rows: Iterable[list[Any]]) -> str:
    lines = [names, ["---", *["---:"] * (len(names) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def with_tables(page: str, tables: Mapping[str, str]) -> str:
    """The page, with the table after each `<!-- table: name -->` replaced."""
    return re.sub(
        r"(<!-- table: (\w+) -->\n\n)(\|.*\n)*",
        lambda found: f"{found[1]}{tables[found[2]]}\n",
        page,
    )
