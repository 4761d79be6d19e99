"""Splits, protocols, training and the commands, on random blocks."""

import json
from itertools import combinations
from random import Random

import numpy as np
import pytest
from embed.assembler import assemble, block, needs_x86, random_codes
from konrul.cli import Parser, embed
from konrul.embed.corpus import Corpus, among, survey
from konrul.embed.emberter.model import Model
from konrul.embed.emberter.mutate import Mutator
from konrul.embed.emberter.text import lines
from konrul.embed.emberter.train import train
from konrul.embed.evaluate import evaluate
from konrul.embed.protocol import LIMIT, Protocol, Split, hold_out
from konrul.embed.x86.block import Block
from konrul.embed.x86.decode import Skip
from konrul.errors import InputError

pytestmark = needs_x86


def konrul(*words):
    parser = Parser(prog="konrul")
    embed.register(parser.add_subparsers())
    options = parser.parse_args(["embed", *map(str, words)])
    return options.run(options)


@pytest.fixture(scope="module")
def codes():
    return random_codes(150, seed=0)


@pytest.fixture(scope="module")
def corpus(codes):
    return Corpus.of(codes)


@pytest.fixture(scope="module")
def csv(codes, tmp_path_factory):
    path = tmp_path_factory.mktemp("bhive") / "blocks.csv"
    path.write_text("".join(f"{code.hex()},0.1\n" for code in [b"", *codes]))
    return path


@pytest.fixture(scope="module")
def model_file(csv):
    assert konrul("train", csv, "-o", csv.with_name("model.pt"), "--steps", 80) == 0
    return csv.with_name("model.pt")


def test_a_split_shares_no_function_and_repeats_no_pair(corpus):
    rng = np.random.default_rng(0)
    held_out = hold_out(corpus, rng)
    split = Split.of(corpus, held_out, rng)
    assert corpus.function_count < len(corpus.blocks)
    assert set(corpus.functions[split.train].flat).isdisjoint(corpus.functions[split.test].flat)
    every_pair = combinations(np.flatnonzero(held_out[corpus.functions]), 2)
    assert sorted(tuple(sorted(pair)) for pair in split.test.T) == list(every_pair)


def test_protocols_treat_huge_distances_differently(codes):
    huge = assemble("mov eax, 5000; cvtsi2ss xmm0, eax; addss xmm0, xmm1")
    corpus = Corpus.of([*codes[:20], huge])
    rows = [row for row in evaluate(corpus, [0]) if row.method == "sobol"]
    drop, clip, clamp = (np.concatenate([row.train.true, row.test.true]) for row in rows)
    assert clip.max() == LIMIT
    assert drop.tolist() == clip[clip < LIMIT].tolist()
    assert len(clamp) == len(clip) and 10 < clamp.max() < 30


def test_the_text_ignores_register_names_and_dead_code():
    plain = block("mulss xmm0, xmm1; vaddss xmm2, xmm0, [rax]")
    noisy = block("mulss xmm9, xmm3; add rbx, 4; vaddss xmm1, xmm9, [rbx + 8]; cmp rbx, rcx")
    assert lines(plain) == lines(noisy)
    assert [line.sources for line in lines(plain)] == [(None, None), (0,)]


def test_the_text_keeps_the_integers_that_reach_an_output():
    first, _ = lines(block("lea rax, [rbx - 1000]; inc rcx; cvtsi2sd xmm0, rax"))
    assert {"lea", "$-1000", "bits:10"} <= set(first.words)


def test_mutants_are_varied_and_run():
    parent = block("cvtsi2sd xmm0, eax; mulsd xmm0, xmm1; addsd xmm0, [rbx]")
    mutator = Mutator([parent.steps], Random(0))
    results = list(survey([Block.of(mutator.mutant()) for _ in range(100)]))
    norms = {np.abs(values).mean() for values in results if not isinstance(values, Skip)}
    assert not any(result is Skip.FAULTING for result in results)
    assert len(norms) > 20 and max(norms) > 1000


def test_training_sees_no_held_out_function(corpus, model_file):
    in_test = hold_out(corpus, np.random.default_rng(0))[corpus.functions]
    seen = among(corpus.fingerprints, Model.load(model_file).seen)
    assert seen.tolist() == (~in_test).tolist()


@pytest.mark.parametrize("protocol", Protocol)
def test_training_repeats(corpus, protocol):
    a, b = (train(corpus, protocol, 2, 0, print).embed(corpus.blocks) for _ in range(2))
    assert np.isfinite(a).all()
    np.testing.assert_array_equal(a, b)


def test_the_json_and_the_plots(csv, model_file, tmp_path, capsys):
    konrul("evaluate", csv, "--seeds", 1, "--model", model_file, "--json", "--plots", tmp_path)
    result = json.loads(capsys.readouterr().out)
    assert result["skipped"]["malformed"] == 1
    assert list(result["test_ratio"]) == ["drop", "clip", "clamp"]
    ratio = result["test_ratio"]["clamp"]
    assert ratio["mean"] == 1
    # An error of zero would mean that the method had seen the points of the true distance.
    assert 1e-6 < ratio["noise-floor"] < 0.01
    assert 1e-6 < ratio["sobol"] < 0.01 < ratio["legendre"]
    assert ratio["emberter"] < 0.6
    for name in ("losses.png", "distances.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")


def test_the_table(csv, capsys):
    assert konrul("evaluate", csv, "--seeds", 1, "--loads", "inputs") == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [row[0] for row in rows if row[1:2] == ["sobol"]] == ["drop", "clip", "clamp"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate {tmp}/absent.csv", "cannot read"),
        ("evaluate {tmp}/few.csv", "needs 10 distinct functions, not 0"),
        ("evaluate {csv} --seeds 0", "whole number"),
        ("evaluate {csv} --model {csv}", "is not a model"),
        ("evaluate {csv} --model {model} --loads inputs", "not trained with"),
        ("evaluate {csv} --plots {csv}", "cannot write"),
        ("train {csv} -o {csv}", "will not replace"),
        ("train {csv} -o {tmp}/absent/model.pt", "cannot write"),
    ],
)
def test_bad_input(command, message, csv, model_file, tmp_path):
    (tmp_path / "few.csv").write_text("90,1\n")
    with pytest.raises(InputError, match=message):
        konrul(*(word.format(csv=csv, tmp=tmp_path, model=model_file) for word in command.split()))


def test_a_missing_extra_is_named(csv, tmp_path, monkeypatch):
    monkeypatch.setattr("konrul.embed.extra.find_spec", lambda module: None)
    with pytest.raises(InputError, match=r"matplotlib: pip install 'konrul\[embed\]'"):
        konrul("evaluate", csv, "--plots", tmp_path)
