"""Generate the pairs, train the guesser, export it and evaluate it. A second run resumes."""

from __future__ import annotations

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from rich.console import Console
from rich.progress import Progress

from konrul.guess.model import WEIGHTS, Model
from konrul.guess.tokenizer import Tokenizer
from konrul.guess.training.corpus import corpus
from konrul.guess.training.evaluate import matches
from konrul.guess.training.export import export
from konrul.guess.training.network import Network, Shape
from konrul.guess.training.pairs import Split
from konrul.guess.training.train import Schedule, batches, train

HELD_OUT = 5000
_TOKENIZER_PAIRS = 100_000


@dataclass(frozen=True)
class Preset:
    pairs: int
    shape: Shape
    schedule: Schedule


PRESETS = {
    "shipped": Preset(200_000, Shape(128, 4, 256, 2, 3, 256), Schedule(10_000, 3000, 3e-3)),
    "paper": Preset(800_000, Shape(1024, 16, 7168, 6, 6, 1024), Schedule(40_000, 12_000, 3e-4)),
}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m konrul.guess.training", description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the pairs and the checkpoint")
    parser.add_argument("-o", "--out", type=Path, default=WEIGHTS, help="a folder for the weights")
    parser.add_argument("--preset", choices=PRESETS, default="shipped")
    parser.add_argument("--pairs", type=int, help="how many training pairs to generate")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="train no longer")
    parser.add_argument("-j", "--jobs", type=int, default=torch.get_num_threads())
    return parser.parse_args()


def main() -> None:
    options = _options()
    preset, folder = PRESETS[options.preset], options.work / "pairs"
    torch.set_num_threads(options.jobs)
    torch.manual_seed(0)
    with Progress(console=Console(stderr=True), redirect_stdout=False) as progress:
        size = options.pairs or preset.pairs
        examples = corpus(folder, Split.TRAINING, size, options.jobs, progress)
        tokenizer = Tokenizer.learn(f"{e.source} {e.label}" for e in examples[:_TOKENIZER_PAIRS])
        network = Network(preset.shape, len(tokenizer))
        parameters = sum(parameter.numel() for parameter in network.parameters())
        print(f"{parameters:,} parameters, {len(examples):,} pairs", flush=True)

        schedule = replace(preset.schedule, minutes=options.minutes)
        data = batches(examples, tokenizer, schedule.batch_tokens)
        task = progress.add_task("Training", total=1)
        for report in train(network, data, schedule, options.work / f"{options.preset}.pt"):
            progress.update(task, completed=report.done, description=f"Loss {report.loss:.4f}")
            if report.done == 1:
                print(f"{report.step:,} steps, {report.pairs:,} pairs seen, {report.seconds:.0f} s")
        export(network, tokenizer, options.out)

        model = Model(options.out)
        for split in (Split.VALIDATION, Split.TEST):
            held_out = corpus(folder, split, HELD_OUT, options.jobs, progress)
            found = matches(model, progress.track(held_out, description=f"Evaluating on {split}"))
            first, in_beam = found.first / HELD_OUT, found.in_beam / HELD_OUT
            print(f"{split}: exact match {first:.2%}, in the beam {in_beam:.2%}", flush=True)


if __name__ == "__main__":
    main()
