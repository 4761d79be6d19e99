"""The evaluation as a table for people, and as JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence

from rich.box import SIMPLE_HEAD
from rich.table import Column, Table

from konrul.embed.corpus import Corpus
from konrul.embed.evaluate import Row
from konrul.embed.protocol import Protocol


def as_table(rows: Sequence[Row]) -> Table:
    numbers = (Column(title, justify="right") for title in ("train loss", "test loss", "ratio"))
    table = Table("protocol", "method", *numbers, box=SIMPLE_HEAD)
    for protocol in Protocol:
        for row in (row for row in rows if row.protocol is protocol):
            ratio = "-" if row.test_ratio is None else f"{row.test_ratio:.3g}"
            table.add_row(
                protocol, row.method, f"{row.train_loss:.5g}", f"{row.test_loss:.5g}", ratio
            )
        table.add_section()
    return table


def as_json(corpus: Corpus, rows: Sequence[Row]) -> str:
    def nested(figure: Callable[[Row], float | None]) -> object:
        return {p: {row.method: figure(row) for row in rows if row.protocol is p} for p in Protocol}

    document = {
        "version": 1,
        "blocks": len(corpus.blocks),
        "functions": corpus.function_count,
        "skipped": {reason.name.lower(): count for reason, count in corpus.skipped},
        "train_loss": nested(lambda row: row.train_loss),
        "test_loss": nested(lambda row: row.test_loss),
        "test_ratio": nested(lambda row: row.test_ratio),
    }
    return json.dumps(document, indent=2)
