"""Random numbers. A program makes them from one seed, which a call takes from PyTorch."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._prims import rng_prims

from tenon._torch.checks import require
from tenon._torch.decompositions.table import WRAPPERS, aten, decomposes
from tenon._torch.recording import Recording, UnsupportedError


def _random_bits(shape: Sequence[int], generator: Any = None) -> Tensor:
    if generator is not None:
        raise UnsupportedError("it has a generator of its own")
    recording, bits = Recording.current(), torch.empty(shape, dtype=torch.int64)
    recording.stream += 1
    recording.record(
        "tenon.random_bits", {"seed": recording.seed, "stream": recording.stream}, bits
    )
    return bits


@decomposes("rand rand.generator")
def rand(shape: Sequence[int], dtype: Any = None, generator: Any = None, **rest: Any) -> Any:
    """It has no more bits than the type holds, so that none is rounded up to 1."""
    dtype = dtype or torch.get_default_dtype()
    if dtype.is_complex:
        return torch.complex(*(rand(shape, dtype.to_real(), generator) for _ in range(2)))
    digits = 1 - round(math.log2(torch.finfo(dtype).eps))
    whole = _random_bits(shape, generator) & ((1 << digits) - 1)
    return (whole.double() if digits > 31 else whole.int().float()) * 2.0**-digits


@decomposes("randn randn.generator")
def randn(shape: Sequence[int], dtype: Any = None, generator: Any = None, **rest: Any) -> Any:
    """By the method of Box and Muller."""
    dtype = dtype or torch.get_default_dtype()
    real = torch.promote_types(dtype, torch.float32).to_real()
    squared_radius = -2 * torch.log1p(-rand(shape, real, generator))
    angle = 2 * math.pi * rand(shape, real)
    if dtype.is_complex:
        return torch.polar((squared_radius / 2).sqrt(), angle)
    return squared_radius.sqrt() * angle.cos()


@decomposes("rand_like", widens=False)
def rand_like(x: Tensor, dtype: Any = None, **rest: Any) -> Any:
    return rand(x.shape, dtype or x.dtype)


@decomposes("randn_like", widens=False)
def randn_like(x: Tensor, dtype: Any = None, **rest: Any) -> Any:
    return randn(x.shape, dtype or x.dtype)


@decomposes("randint.low")
def randint_between(low: int, high: int, shape: Sequence[int], **rest: Any) -> Any:
    if high - low > 1 << 48:
        raise UnsupportedError("a remainder of 64 random bits would not be uniform in this range")
    return low + _random_bits(shape) % (high - low)


@decomposes("randint")
def randint(high: int, shape: Sequence[int], **rest: Any) -> Any:
    return randint_between(0, high, shape)


@decomposes("randint_like randint_like.low_dtype")
def randint_like(x: Tensor, *limits: int, **rest: Any) -> Any:
    low, high = (0, *limits)[-2:]
    return randint_between(low, high, x.shape)


@decomposes("randperm")
def randperm(count: int, **rest: Any) -> Any:
    return _random_bits([count]).argsort()


@decomposes("uniform", widens=False)
def uniform(x: Tensor, low: float = 0, high: float = 1, generator: Any = None) -> Any:
    drawn = (rand(x.shape, x.dtype, generator) * (high - low) + low).to(x.dtype)
    return drawn.masked_fill(drawn == high, low)


@decomposes("normal_functional")
def normal_like(x: Tensor, mean: float = 0, std: float = 1, generator: Any = None) -> Any:
    return randn(x.shape, x.dtype, generator) * std + mean


@decomposes("normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor")
def normal(mean: Any, std: Any = 1, generator: Any = None) -> Any:
    if isinstance(std, Tensor):
        require(std >= 0, "the standard deviation {0} is negative", std)
    return normal_like(mean + std, generator=generator) * std + mean


@decomposes("normal.float_float")
def normal_of_shape(mean: float, std: float, shape: Sequence[int], **options: Any) -> Any:
    return randn(shape, **options) * std + mean


@decomposes("exponential")
def exponential(x: Tensor, rate: float = 1, generator: Any = None) -> Any:
    return -torch.log1p(-rand(x.shape, torch.float64, generator)) / rate


@decomposes("bernoulli bernoulli.p bernoulli.Tensor")
def bernoulli(x: Tensor, chance: Any = None, generator: Any = None) -> Any:
    real = torch.float64 if x.dtype == torch.float64 else torch.float32
    return rand(x.shape, real, generator) < (x if chance is None else chance)


@decomposes("native_dropout")
def dropout(x: Tensor, chance: float, train: bool | None) -> Any:
    if train is False:
        return x, torch.ones_like(x, dtype=torch.bool)
    kept = rand(x.shape, torch.float32) >= chance
    return x * kept * (0 if chance == 1 else 1 / (1 - chance)), kept


@decomposes("rrelu_with_noise_functional")
def rrelu(
    x: Tensor,
    noise: Tensor,
    low: float = 1 / 8,
    high: float = 1 / 3,
    training: bool = False,
    generator: Any = None,
) -> Any:
    if not training:
        return aten.leaky_relu(x, (low + high) / 2), noise
    slopes = uniform(x, low, high, generator).where(x <= 0, 1)
    return x * slopes, slopes


@decomposes("multinomial")
def multinomial(
    weights: Tensor, count: int, replacement: bool = False, generator: Any = None
) -> Any:
    if count <= 0 or (count > weights.shape[-1] and not replacement) or weights.shape[-1] > 1 << 24:
        raise UnsupportedError("it has a number of samples or of weights that PyTorch rejects")
    require((weights >= 0) & weights.isfinite(), "the weight {0} is no probability", weights)
    totals = weights.double().cumsum(-1)
    require(totals[..., -1] > 0, "the weights of a distribution add up to 0")
    if replacement:
        draws = rand((*weights.shape[:-1], count), torch.float64, generator)
        return torch.searchsorted(totals, draws * totals[..., -1:], right=True)
    # Each element waits for an exponential time, at its weight's rate, and the first ones win.
    scores = weights / exponential(weights, generator=generator)
    return scores.argmax(-1, keepdim=True) if count == 1 else scores.topk(count).indices


def run_with_state(
    recording: Recording, apply: Any, state: Tensor, op: Any, *args: Any, **kwargs: Any
) -> Any:
    """Under checkpointing, the backward pass draws the forward pass's numbers again."""
    if state.dtype != torch.int64:
        raise UnsupportedError("PyTorch drew these numbers in the forward pass")
    outer = recording.seed, recording.stream
    recording.seed, recording.stream = state, 0
    try:
        return apply(op, args, kwargs)
    finally:
        recording.seed, recording.stream = outer


def run_and_save_state(recording: Recording, apply: Any, op: Any, *args: Any, **kwargs: Any) -> Any:
    """A seed takes the place of the generator's state."""
    with recording:
        seed = _random_bits(())
    return seed, run_with_state(recording, apply, seed, op, *args, **kwargs)


WRAPPERS[rng_prims.run_with_rng_state] = run_with_state
WRAPPERS[rng_prims.run_and_save_rng_state] = run_and_save_state
