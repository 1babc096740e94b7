"""Fine-tuning and random numbers under `torch.compile`."""

import pytest
import scipy.stats
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import tenon
from torch_helpers import compiled, forget_graphs  # noqa: F401


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(1)
        self.table = nn.Embedding(20, 16, padding_idx=0)
        self.layer = nn.TransformerEncoderLayer(16, 2, 24, 0, "gelu", batch_first=True)
        self.head = nn.Linear(16, 20)

    def forward(self, tokens):
        hidden = self.layer(self.table(tokens), src_key_padding_mask=tokens == 0)
        return F.cross_entropy(self.head(hidden).flatten(0, 1), tokens.flatten(), ignore_index=0)


def padded(batch, length):
    tokens = torch.arange(batch * length).view(batch, length) % 19 + 1
    tokens[1:, length // 2 :] = 0
    return tokens


def gradients(model, run, tokens):
    return torch.autograd.grad(run(tokens), model.parameters())


def test_padded_batches_of_changing_length_share_two_programs():
    model = Tagger()
    fast, before = compiled(model, dynamic=True), tenon.compile_count()
    for tokens in padded(3, 7), padded(4, 12), padded(5, 9):
        assert_close(gradients(model, fast, tokens), gradients(model, model, tokens))
    assert tenon.compile_count() - before == 2


def test_autocast_is_as_close_to_f32_as_eagers():
    model, tokens = Tagger(), padded(3, 7)
    exact = torch.cat([x.ravel() for x in gradients(model, model, tokens)])

    def error(run):
        found = gradients(model, torch.autocast("cpu", torch.bfloat16)(run), tokens)
        return (torch.cat([x.ravel() for x in found]) - exact).norm()

    assert 0 < error(compiled(model)) < 2 * error(model)


def test_a_hook_runs_under_compiled_autograd():
    x, seen = torch.randn(4, requires_grad=True), []

    def function(x):
        y = x * 2
        y.register_hook(lambda gradient: seen.append(1) or gradient)
        return y.sin()

    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager")):
        torch.compile(function, backend="tenon")(x).sum().backward()
    torch.testing.assert_close(x.grad, 2 * (2 * x).cos())
    assert seen


def test_attention_in_bf16_rounds_where_eager_does():
    """With more queries than one of its blocks has, eager PyTorch also rounds partial sums."""
    torch.manual_seed(0)
    grad, *operands = (torch.randn(2, 4, 24, 16).bfloat16().requires_grad_() for _ in range(4))

    def results(attend):
        y = attend(*operands)
        return y, *torch.autograd.grad(y, operands, grad)

    def attend(*operands):
        return F.scaled_dot_product_attention(*operands)

    for ours, eager in zip(results(compiled(attend)), results(attend), strict=True):
        assert (ours == eager).float().mean() > 0.8


@pytest.mark.parametrize("optimizer", [torch.optim.AdamW, torch.optim.SGD])
def test_a_compiled_optimizer_follows_its_schedule(optimizer):
    def train(wrap):
        torch.manual_seed(0)
        model = nn.Linear(4, 3)
        updates = optimizer(model.parameters(), torch.tensor(0.1))
        schedule, step = torch.optim.lr_scheduler.ExponentialLR(updates, 0.5), wrap(updates.step)
        for _ in range(4):
            updates.zero_grad()
            model(torch.randn(5, 4)).square().sum().backward()
            step()
            schedule.step()
        return model.state_dict()

    before, options = tenon.compile_count(), {"fallback": False}
    ours = train(lambda step: torch.compile(step, backend="tenon", options=options))
    assert_close(ours, train(lambda step: step))
    assert 1 <= tenon.compile_count() - before <= 2


def test_a_checkpoint_drops_the_same_elements_again():
    def function(x):
        return checkpoint(lambda x: F.dropout(x * x, 0.5), x, use_reentrant=False)

    x = torch.full((500,), 3.0, requires_grad=True)
    y = compiled(function)(x)
    y.sum().backward()
    assert y.unique().tolist() == [0, 18]
    assert_close(x.grad, y * 2 / 3)


def test_random_numbers_follow_the_seed_and_change_with_each_call():
    drop = compiled(nn.Dropout(0.25))
    torch.manual_seed(5)
    first, second = drop(torch.ones(4000)), drop(torch.ones(4000))
    torch.manual_seed(5)
    assert torch.equal(drop(torch.ones(4000)), first) and not torch.equal(first, second)
    assert_close(first.unique(), torch.tensor([0, 4 / 3]))
    assert abs(first.mean() - 1) < 0.05


DRAWS, SIGNIFICANCE = 20000, 1e-4
CONTINUOUS = {
    "rand": (torch.rand_like, scipy.stats.uniform()),
    "randn": (torch.randn_like, scipy.stats.norm()),
    "normal": (lambda x: torch.normal(x + 2, 3), scipy.stats.norm(2, 3)),
    "uniform": (lambda x: x.clone().uniform_(-1, 3), scipy.stats.uniform(-1, 4)),
    "exponential": (lambda x: x.clone().exponential_(4), scipy.stats.expon(scale=1 / 4)),
    "cauchy": (lambda x: x.clone().cauchy_(), scipy.stats.cauchy()),
    "log_normal": (lambda x: x.clone().log_normal_(0, 0.5), scipy.stats.lognorm(0.5)),
    "independent": (
        lambda x: torch.rand_like(x) + torch.rand_like(x),
        scipy.stats.triang(0.5, 0, 2),
    ),
}
WEIGHTS = torch.tensor([1.0, 5, 4])
DISCRETE = {
    "randint": (lambda x: torch.randint(4, x.shape), [0.25] * 4),
    "bernoulli": (lambda x: torch.bernoulli(x + 0.2).long(), [0.8, 0.2]),
    "multinomial": (lambda x: torch.multinomial(WEIGHTS, len(x), True), [0.1, 0.5, 0.4]),
    "sampling": (lambda x: torch.multinomial(WEIGHTS + x[:, None], 1)[:, 0], [0.1, 0.5, 0.4]),
    "randperm": (lambda x: torch.randperm(len(x))[: len(x) // 10] * 4 // len(x), [0.25] * 4),
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_distributions(name):
    function, distribution = CONTINUOUS[name]
    drawn = compiled(function)(torch.zeros(DRAWS))
    assert scipy.stats.kstest(drawn, distribution.cdf).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_distributions(name):
    function, chances = DISCRETE[name]
    drawn = compiled(function)(torch.zeros(DRAWS))
    expected = [chance * len(drawn) for chance in chances]
    assert scipy.stats.chisquare(drawn.bincount(), expected).pvalue > SIGNIFICANCE
