"""A short real run, from the pairs to the exported model."""

import itertools
import statistics

import numpy as np
import pytest
import torch
from konrul.guess.model import Model
from konrul.guess.tokenizer import PADDING, UNKNOWN, Tokenizer
from konrul.guess.training.export import export
from konrul.guess.training.network import Network, Shape
from konrul.guess.training.pairs import Split, examples
from konrul.guess.training.train import Schedule, batches, train

SCHEDULE = Schedule(steps=40, batch_tokens=600, rate=1e-2)


@pytest.fixture(scope="module")
def sample():
    return list(examples(Split.TRAINING, range(250)))


@pytest.fixture(scope="module")
def tokenizer(sample):
    return Tokenizer.learn(f"{each.source} {each.label}" for each in sample)


@pytest.fixture
def network(tokenizer):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    return Network(Shape(32, 2, 64, 1, 1, 256), len(tokenizer))


def test_the_tokenizer_round_trips(sample, tokenizer):
    for text in itertools.chain.from_iterable((each.source, each.label) for each in sample):
        tokens = tokenizer.encode(text)
        assert UNKNOWN not in tokens
        assert tokenizer.decode(tokens) == text


def test_the_loss_falls(sample, tokenizer, network, tmp_path):
    data = batches(sample, tokenizer, SCHEDULE.batch_tokens)
    losses = [report.loss for report in train(network, data, SCHEDULE, tmp_path / "checkpoint")]
    assert len(losses) == SCHEDULE.steps
    assert statistics.mean(losses[-5:]) < 0.6 * statistics.mean(losses[:5])


def test_an_interrupted_run_resumes_to_the_same_end(sample, tokenizer, network, tmp_path):
    data = batches(sample, tokenizer, SCHEDULE.batch_tokens)
    schedule = Schedule(steps=8, batch_tokens=600, rate=1e-2, checkpoint_seconds=0)
    whole = train(network, data, schedule, tmp_path / "whole")
    list(itertools.islice(whole, 4))
    (tmp_path / "half").write_bytes((tmp_path / "whole").read_bytes())
    rest = [(report.step, report.loss) for report in whole]
    resumed = train(network, data, schedule, tmp_path / "half")
    assert [(report.step, report.loss) for report in resumed] == rest != []


def test_the_exported_model_agrees_with_pytorch(sample, tokenizer, network, tmp_path):
    export(network, tokenizer, tmp_path)
    model = Model(tmp_path)
    prefixes = [tokenizer.encode(each.source)[:6] for each in sample[:3]]
    for each in sample[:5]:
        source = tokenizer.encode(each.source)
        padded = torch.tensor([[*source, PADDING, PADDING]] * 3)
        expected = network(padded, torch.tensor(prefixes)).log_softmax(-1).detach()
        memory = model.encode(source)
        past = memory[:, :0].repeat(3, 0)
        for at in range(6):
            actual, past = model.next_token([p[: at + 1] for p in prefixes], memory, past)
            np.testing.assert_allclose(actual, expected[:, at], atol=1e-4)
