"""Attention as one kernel, which skips masked keys, against the plain formula in f64."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch

import tenon
from harness import guarded

LEAST = np.finfo(np.float32).min


def window(scores, start, xp):
    """Whether each query, the first of which stands at `start`, sees each key."""
    query = start + xp.arange(scores.shape[-2])[:, None]
    key = xp.arange(scores.shape[-1])
    return (key <= query) & (key > query - 300)


# What a model does to its scores.
SCORES = {
    "where": lambda s, start, xp: xp.where(window(s, start, xp), s * 0.25, -np.inf),
    "where_not": lambda s, start, xp: xp.where(~window(s, start, xp), LEAST, s * 0.25),
    "soft_cap": lambda s, start, xp: xp.tanh(s / 9) * 3 + xp.where(window(s, start, xp), 0, LEAST),
    "two_masks": lambda s, start, xp: xp.where(
        xp.arange(s.shape[-1]) % 3 != 1, xp.where(window(s, start, xp), s / 4, LEAST), LEAST
    ),
    "slopes": lambda s, start, xp: (
        s / 4 + xp.arange(4)[:, None, None] * xp.arange(s.shape[-1]) / 64
    ),
}


def attention(name, xp):
    def function(q, k, v, start):
        k, v = (xp.repeat(x.astype(q.dtype), 2, axis=0) for x in (k, v))
        scores = SCORES[name](q @ k.swapaxes(1, 2), start, xp)
        if xp is jnp:
            return jax.nn.softmax(scores) @ v
        with np.errstate(invalid="ignore"):
            weights = np.exp(scores - scores.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True) @ v

    return function


def for_any_length(name, depth, width, dtype, **options):
    m, t = jax.export.symbolic_shape("m, t")
    types = [((4, m, depth), "f4"), ((2, t, depth), dtype), ((2, t, width), dtype), ((), "i4")]
    specs = [jax.ShapeDtypeStruct(*each) for each in types]
    text = jax.export.export(jax.jit(attention(name, jnp)))(*specs).mlir_module()
    return tenon.compile(text, **options)


def operands(rng, queries, keys, depth, width, dtype):
    q = rng.standard_normal((4, queries, depth), np.float32)
    return q, *(rng.standard_normal((2, keys, size)).astype(dtype) for size in (depth, width))


@pytest.mark.parametrize(
    ("name", "depth", "width", "dtype", "cpu"),
    [
        ("where", 64, 64, np.float32, ""),
        ("where_not", 13, 150, np.float16, "haswell"),
        ("soft_cap", 40, 3, ml_dtypes.bfloat16, ""),
        ("two_masks", 8, 24, np.float32, "x86-64"),
        ("slopes", 3, 8, np.float32, ""),
    ],
)
def test_any_number_of_queries_and_keys(rng, describe, name, depth, width, dtype, cpu):
    program = for_any_length(name, depth, width, dtype, cpu=cpu)
    assert "attend" in str(describe(program))
    # A start below 0 masks every key of the first queries.
    few = [(1, 1, 0), (1, 700, 650), (3, 9, 2)]
    many = [(10, 17, 7), (101, 101, 0), (205, 777, 500), (23, 40, -5)]
    for queries, keys, start in few + many:
        q, k, v = operands(rng, queries, keys, depth, width, dtype)
        expected = attention(name, np)(q.astype(float), k, v, start)
        for at_end in False, True:
            result = program(*(guarded(x, at_end) for x in (q, k, v)), np.int32(start))
            np.testing.assert_allclose(result, expected, atol=2e-5, err_msg=f"{queries} x {keys}")


@pytest.mark.parametrize("queries", [1, 30])
def test_only_masked_keys_may_hold_anything(rng, queries):
    program = for_any_length("where", 16, 16, np.float32)
    q, k, v = operands(rng, queries, 900, 16, 16, np.float32)
    expected = attention("where", np)(q.astype(float), k, v, 400)
    for cache in k, v:
        cache[:, :101] = cache[:, 400 + queries :] = np.nan
    np.testing.assert_allclose(program(q, k, v, np.int32(400)), expected, atol=2e-5)
    k[1, 399, 5] = np.nan
    result = program(q, k, v, np.int32(400))
    assert np.isnan(result[2:]).all() and np.isfinite(result[:2]).all()


@pytest.mark.parametrize("queries", [1, 140])
@pytest.mark.parametrize("hidden", [LEAST, -np.inf])
def test_an_earlier_mask_may_hide_all_that_the_last_one_shows(rng, describe, queries, hidden):
    q, k, v = rng.standard_normal((3, 2, 2, 140, 8), np.float32)
    padding = np.where(np.arange(140) < 5, LEAST, 0).astype(np.float32)

    def function(q, k, v, padding):
        scores = jnp.where(jnp.tri(queries, 140, dtype=bool), q @ k.mT, hidden)
        scores = scores.reshape(4, queries, 140) + padding
        return jax.nn.softmax(scores) @ v.reshape(4, 140, 8)

    inputs = q[:, :, :queries].copy(), k, v, padding
    program = tenon.compile(jax.jit(function).lower(*inputs).as_text())
    assert "attend" in str(describe(program))
    np.testing.assert_allclose(program(*inputs), function(*inputs), atol=1e-5)


def test_exact_keeps_the_plain_formula(describe):
    assert "attend" not in str(describe(for_any_length("where", 16, 16, np.float32, exact=True)))


@pytest.mark.parametrize("queries", [1, 37])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_pytorchs_attention_gives_zeros_where_it_sees_no_key(describe, queries, dtype):
    class Attention(torch.nn.Module):
        def forward(self, q, k, v, mask):
            attend = torch.nn.functional.scaled_dot_product_attention
            return attend(q.to(dtype), k.to(dtype), v.to(dtype), mask, enable_gqa=True).float()

    torch.manual_seed(0)
    mask = torch.rand(3, 1, queries, 150) > 0.5
    mask[0], mask[1, ..., :20] = False, False
    inputs = torch.randn(3, 6, queries, 8), *torch.randn(2, 3, 2, 150, 8), mask
    program = tenon.export(Attention(), inputs)
    assert "attend" in str(describe(program))
    result = program(*(x.numpy() for x in inputs))
    assert not result[0].any()
    np.testing.assert_allclose(result, Attention()(*inputs), atol=4 * torch.finfo(dtype).eps + 1e-6)


@pytest.mark.parametrize("rows", [slice(-1, None), slice(0, 1), slice(3, 9)])
def test_rows_that_nobody_reads_are_not_computed(rng, describe, rows):
    x, w = rng.standard_normal((3, 40, 24), np.float32), rng.standard_normal((24, 24), np.float32)

    def model(x):
        hidden = x + jnp.tanh(x @ w) * x[:, :, :1]
        hidden = hidden / jnp.square(hidden).sum(-1, keepdims=True)
        return (hidden @ w + w[0])[:, rows]

    program = tenon.compile(jax.jit(model).lower(x).as_text())
    np.testing.assert_allclose(program(x), model(x), atol=1e-5)
    assert describe(program)["arena_bytes"] < x.nbytes / 2
