"""`konrul embed train` and `konrul embed evaluate`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from konrul.errors import InputError

if TYPE_CHECKING:
    from konrul.cli import Commands
    from konrul.embed.corpus import Corpus


def register(commands: Commands) -> None:
    parser = commands.add_parser("embed", help="semantic embeddings of x86 basic blocks")
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    evaluate = actions.add_parser("evaluate", help="compare embedded with true distances")
    train = actions.add_parser("train", help="train EmBERTer, which embeds a block's text")
    for action in (evaluate, train):
        action.add_argument("csv", type=Path, metavar="CSV", help="BHive rows: hex,frequency")
        action.add_argument("--seed", type=_whole(0), default=0, help="of all random choices")
        action.add_argument(
            "--loads", choices=["zero", "inputs"], default="zero", help="what memory reads as"
        )

    evaluate.add_argument("--model", type=Path, help="add a trained EmBERTer to the table")
    evaluate.add_argument(
        "--seeds", type=_whole(1), default=5, help="how many, each with new points and ten splits"
    )
    evaluate.add_argument("--plots", type=Path, metavar="DIR", help="write the plots here")
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")
    evaluate.set_defaults(run=_evaluate)

    train.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    train.add_argument("--steps", type=_whole(1), default=5000, help="batches to train on")
    train.add_argument(
        "--protocol", choices=["drop", "clip", "clamp"], default="clamp", help="distance to learn"
    )
    train.add_argument("-j", "--threads", type=_whole(1, 1024), default=1)
    train.set_defaults(run=_train)


def _evaluate(options: argparse.Namespace) -> int:
    from rich.console import Console

    from konrul.embed import report
    from konrul.embed.evaluate import evaluate
    from konrul.embed.extra import require

    model = None
    if options.model:
        from konrul.embed.emberter.model import Model

        model = Model.load(options.model)
        if model.loads_are_inputs != (options.loads == "inputs"):
            raise InputError(f"{options.model} was not trained with --loads {options.loads}")
    if options.plots:
        require("matplotlib")
        with _writing(options.plots):
            options.plots.mkdir(parents=True, exist_ok=True)

    corpus = _corpus(options)
    rows = evaluate(corpus, range(options.seed, options.seed + options.seeds), model)
    if options.json:
        print(report.as_json(corpus, rows))
    else:
        print(f"{corpus.census}, which compute {corpus.function_count} functions")
        Console().print(report.as_table(rows))
    if options.plots:
        from konrul.embed.plots import plot

        with _writing(options.plots):
            plot(rows, options.plots)
    return 0


def _train(options: argparse.Namespace) -> int:
    from tempfile import TemporaryDirectory

    from konrul.embed.emberter.train import train
    from konrul.embed.protocol import Protocol

    def report(step: int, loss: float) -> None:
        print(f"step {step} of {options.steps}: loss {loss:.3g}", file=sys.stderr)

    corpus, output = _corpus(options), options.output
    if output.exists() and (not output.is_file() or output.samefile(options.csv)):
        raise InputError(f"will not replace {output}: it is the input, or not a plain file")
    import torch

    torch.set_num_threads(options.threads)
    # The folder is made first, so that a bad path does not cost a whole training run.
    with _writing(output), TemporaryDirectory(dir=output.parent) as folder:
        model = train(corpus, Protocol(options.protocol), options.steps, options.seed, report)
        model.save(Path(folder, "model"))
        Path(folder, "model").replace(output)
    return 0


def _corpus(options: argparse.Namespace) -> Corpus:
    from konrul.embed.bhive import read_codes
    from konrul.embed.corpus import Corpus

    return Corpus.of(read_codes(options.csv), options.loads == "inputs")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _whole(least: int, most: int = 10**9) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"expected a whole number from {least} to {most}")
        return int(text)

    return parse
