"""The kernels that follow the order of elements: top-k and running totals."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tenon
from harness import MODES, Case, lowered


def first_of_sorts(rng):
    ties = rng.integers(0, 9, (3, 1001)).astype("f4")
    rising = np.arange(777, dtype="i8")[None]
    for name, x in {"ties": ties, "rising": rising, "random": rng.random((5, 403))}.items():
        order = np.argsort(-x, stable=True).astype("i4")
        for k in 1, 7, 50:
            top = np.take_along_axis(x, order[:, :k], 1)
            yield Case(f"top {k} of {name}", lambda x, k=k: lax.top_k(x, k)[0], [x], top)
            yield Case(f"places in {name}", lambda x, k=k: lax.top_k(x, k)[1], [x], order[:, :k])
    columns = np.where(rng.random((300, 5)) < 0.1, np.nan, rng.random((300, 5)))
    expected = np.sort(columns, 0)[2:9]
    yield Case("slice of a sort", lambda x: jnp.sort(x, 0)[2:9], [columns], expected)


def running_totals(rng):
    for shape, axis in ((100,), 0), ((3, 37), 1), ((41, 70), 0), ((2, 33, 5), 1):
        whole = rng.integers(-9, 9, shape)
        for x in whole.astype("i1"), whole, whole.astype("f4"), whole.astype("f8"):
            name = f"{x.dtype}{shape}"
            sums = np.cumsum(x, axis, dtype=x.dtype)
            yield Case(f"sum of {name}", lambda x, a=axis: lax.cumsum(x, a), [x], sums)
            maxima = np.flip(np.maximum.accumulate(np.flip(x, axis), axis), axis)
            yield Case(f"max of {name}", lambda x, a=axis: lax.cummax(x, a, True), [x], maxima)
        powers = np.exp2(rng.integers(-1, 2, shape)).astype("f4")
        products = np.cumprod(powers, axis)
        yield Case(f"product {shape}", lambda x, a=axis: lax.cumprod(x, a), [powers], products)
    spoilt = np.where(np.arange(50) == 20, np.nan, rng.random(50))
    yield Case("minimum past NaN", lax.cummin, [spoilt], np.minimum.accumulate(spoilt))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("cases", [first_of_sorts, running_totals])
def test_against_numpy(cases, mode):
    lowered(cases).check(mode)


def test_a_long_running_sum_stays_accurate():
    x = np.full((200_000, 2), 0.1, "f4")
    expected = np.cumsum(x, 0, dtype="f8")
    down, along = tenon.jit(lambda x: (x.cumsum(0), x[:, 0].cumsum()))(x)
    np.testing.assert_allclose(down, expected, 1e-7)
    np.testing.assert_allclose(along, expected[:, 0], 1e-7)


def test_one_program_serves_every_length():
    def both(x):
        return x.cumsum(1), x.cumsum(0), lax.top_k(x, 3)[0]

    jitted = tenon.jit(both, dynamic_axes={0: {0: "rows", 1: "n"}}, constraints=["n >= 3"])
    before = tenon.compile_count()
    for shape in (1, 3), (2, 16), (19, 203):
        x = np.random.default_rng(0).integers(-99, 99, shape, "i4")
        expected = x.cumsum(1), x.cumsum(0), -np.sort(-x)[:, :3]
        for ours, theirs in zip(jitted(x), expected, strict=True):
            np.testing.assert_array_equal(ours, theirs)
    assert tenon.compile_count() == before + 1
