"""Whole programs as JAX's users write them: `tenon.jit` against `jax.jit`."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, nn, random
from jax.scipy import linalg, signal, special

import tenon

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def weight(*shape):
    return normal(*shape) / np.float32(np.sqrt(np.prod(shape[:-1])))


def cross_entropy(logits, labels):
    return -jnp.take_along_axis(nn.log_softmax(logits), labels[..., None], -1).mean()


def training_step(loss):
    """The loss, its gradients, and the parameters after a step with clipped gradients."""

    def step(parameters, *batch):
        value, gradients = jax.value_and_grad(loss)(parameters, *batch)
        norm = jnp.sqrt(sum(jnp.vdot(g, g) for g in jax.tree.leaves(gradients)))
        rate = 0.1 * jnp.minimum(1, 1 / norm)
        return value, gradients, jax.tree.map(lambda p, g: p - rate * g, parameters, gradients)

    return step


def convnet_loss(p, images, labels):
    conv = functools.partial(lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC"))
    x = nn.standardize(conv(images, p["stem"], (1, 1), "SAME"), (0, 1, 2)) * p["scale"]
    x = lax.reduce_window(nn.relu(x), -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
    x = x + nn.relu6(conv(x, p["depthwise"], (1, 1), "SAME", feature_group_count=8))
    x = nn.silu(conv(x, p["strided"], (2, 2), "VALID"))
    x = lax.reduce_window(x, 0.0, lax.add, (1, 2, 2, 1), (1, 1, 1, 1), "VALID") / 4
    return cross_entropy(x.reshape(len(x), -1) @ p["head"], labels)


def transformer_loss(p, tokens):
    x = p["embedding"][tokens[:, :-1]]
    q, k, v = jnp.split((nn.standardize(x) @ p["qkv"]).reshape(*x.shape[:2], 6, 12), 3, axis=2)
    x = x + nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ p["out"]
    x = x + nn.gelu(nn.standardize(x) @ p["up"]) @ p["down"]
    return cross_entropy(x @ p["embedding"].T, tokens[:, 1:])


def lstm_loss(p, sequence):
    def cell(state, x):
        i, f, g, o = jnp.split(jnp.concatenate([x, state[0]], -1) @ p["gates"] + p["bias"], 4, -1)
        memory = nn.sigmoid(f) * state[1] + nn.sigmoid(i) * jnp.tanh(g)
        hidden = nn.sigmoid(o) * jnp.tanh(memory)
        return (hidden, memory), hidden

    _, outputs = lax.scan(cell, (jnp.zeros((3, 8)),) * 2, sequence)
    return (outputs**2).mean()


def sampling(key):
    first, second = random.split(random.fold_in(key, 3))
    return {
        "bits": random.bits(first, (7, 3)),
        "uniform": random.uniform(first, (33,)),
        "normal": random.normal(second, (5, 7)),
        "integers": random.randint(second, (33,), -5, 1000),
        "permutation": random.permutation(first, 19),
        "categorical": random.categorical(second, jnp.arange(5.0), shape=(9,)),
    }


def sorting(x, ids):
    return {
        "rows": jnp.sort(x),
        "stable": jnp.argsort(ids, axis=0),
        "descending": jnp.argsort(ids, descending=True),
        "two keys": jnp.lexsort((x, ids)),
        "top": lax.top_k(x, 3),
        "median": jnp.median(x, 1),
        "search": jnp.searchsorted(jnp.sort(x[1]), x[2]),
        "unique": jnp.unique(ids, size=6, return_counts=True),
    }


def fourier(x, z):
    fft = jnp.fft
    return [
        fft.fft(z),
        fft.ifft2(z),
        fft.rfft(x),
        fft.irfft(z, 23),
        fft.irfftn(fft.rfftn(x), x.shape),
        fft.fftshift(fft.fft(x, 32, axis=0)),
        jax.grad(lambda x: abs(fft.rfft(x)).sum())(x),
    ]


def linear_algebra(a, b):
    """Factors are multiplied back where their signs are free."""
    la = jnp.linalg
    positive = a @ a.mT + jnp.eye(6)
    q, r = la.qr(b)
    values, vectors = la.eigh(positive)
    u, singular, vt = la.svd(b, full_matrices=False)
    return {
        "cholesky": la.cholesky(positive),
        "solve": la.solve(positive + a, b),
        "inverse": la.inv(positive),
        "determinant": (la.det(a), la.slogdet(a)),
        "lu": linalg.lu(a[0]),
        "triangular": linalg.solve_triangular(positive, b, trans="T"),
        "qr": (abs(r), q @ r),
        "eigh": (values, vectors * values[:, None] @ vectors.mT),
        "svd": (singular, u * singular[:, None] @ vt),
        "least squares": la.lstsq(b[0], a[0])[0],
        "norm": la.norm(b, axis=(1, 2)),
    }


def indexing(x, ids):
    row = ids[0]
    return {
        "fancy": (x[row], x[row, row[::-1]], x[:, row], x.at[row * 3].get(mode="fill")),
        "update": (
            x.at[2, 3:9].set(0),
            x.at[row].add(1),
            x.at[:, row].max(0.5),
            x.at[row * 3].min(0),
        ),
        "dynamic": lax.dynamic_update_slice(x, x[:2, :3], (row[0], row[1] * 9)),
        "batched": jax.vmap(lambda x, i: lax.dynamic_slice_in_dim(x, i, 4))(x, ids[:, 0]),
        "segments": (jax.ops.segment_sum(x.T, row, 5), jnp.bincount(row, length=5)),
        "select": (nn.one_hot(row, 5), jnp.nonzero(x > 1, size=9), jnp.tril(x), jnp.diag(x[0])),
        "move": (
            jnp.roll(x, row[0], 1),
            jnp.pad(x, 2, "reflect"),
            jnp.repeat(x, 2, 0),
            jnp.rot90(x),
        ),
    }


def control_flow(x, ids):
    def collatz(n):
        def step(state):
            return jnp.where(state[0] % 2, 3 * state[0] + 1, state[0] // 2), state[1] + 1

        return lax.while_loop(lambda state: state[0] > 1, step, (n, 0))[1]

    def newton(i, root):
        return (root + abs(x) / root) / 2

    return [
        jax.vmap(collatz)(ids[0] + 23),
        lax.fori_loop(0, 6, newton, jnp.ones_like(x)),
        lax.cond(x.sum() > 0, jnp.sin, jnp.cos, x),
        lax.map(lambda i: lax.switch(i, [jnp.negative, jnp.abs, jnp.square], x[0]), ids[0]),
        lax.scan(lambda total, row: (total + row, total), x[0], x, reverse=True),
        lax.associative_scan(jnp.maximum, x, axis=1),
    ]


def numerics(x, ids):
    return {
        "statistics": (x.var(0), jnp.corrcoef(x), special.logsumexp(x, 1), jnp.nanmean(jnp.log(x))),
        "running": (x.cumsum(1), x.cumprod(0), lax.cummin(ids, 1), jnp.diff(x)),
        "integers": (ids // -3, ids % -3, jnp.gcd(ids, 6), ids**3, jnp.packbits(ids > 1)),
        "floats": (jnp.frexp(x), jnp.nextafter(x, 0), jnp.hypot(x, 2), x % 0.75, jnp.round(x, 1)),
        "hyperbolic": (
            jnp.sinh(x),
            jnp.arcsinh(x),
            jnp.arctan(x),
            jnp.arccos(x / 9),
            nn.softplus(x),
        ),
        "special": (
            special.gammaln(x),
            special.digamma(x + 9),
            special.erfinv(x / 9),
            special.i0(x),
        ),
        "filters": (jnp.convolve(x[0], x[1, :4]), signal.convolve2d(x, x[:2, :3], "same")),
        "resample": (
            jnp.interp(x[0], jnp.arange(-2.0, 3), x[1, :5]),
            jax.image.resize(x, (9, 11), "cubic"),
        ),
        "hessian": jax.hessian(lambda v: jnp.tanh(x @ v).sum())(x[0] / 9),
    }


def parameters(**shapes):
    return {name: weight(*shape) for name, shape in shapes.items()}


SAMPLE = normal(7, 19), RNG.integers(0, 5, (7, 19), np.int32)
PROGRAMS = {
    "convnet": (
        training_step(convnet_loss),
        parameters(
            stem=(3, 3, 3, 8),
            scale=(8,),
            depthwise=(3, 3, 1, 8),
            strided=(3, 3, 8, 5),
            head=(20, 10),
        ),
        normal(4, 14, 13, 3),
        RNG.integers(0, 10, 4),
    ),
    "transformer": (
        training_step(transformer_loss),
        parameters(embedding=(31, 24), qkv=(24, 72), out=(24, 24), up=(24, 50), down=(50, 24)),
        RNG.integers(0, 31, (2, 10)),
    ),
    "lstm": (training_step(lstm_loss), parameters(gates=(13, 32), bias=(32,)), normal(11, 3, 5)),
    "random": (sampling, random.key(42)),
    "sorting": (sorting, *SAMPLE),
    "fft": (fourier, normal(6, 15), normal(7, 12) + 1j * normal(7, 12)),
    "linalg": (linear_algebra, normal(2, 6, 6), normal(2, 6, 4)),
    "indexing": (indexing, *SAMPLE),
    "control_flow": (control_flow, *SAMPLE),
    "numerics": (numerics, *SAMPLE),
}


@functools.cache
def by_xla(name):
    function, *inputs = PROGRAMS[name]
    return jax.jit(function)(*inputs)


@pytest.mark.parametrize("name", PROGRAMS)
def test_agrees_with_xla(name, target):
    """Integers are equal. Floats are within 1e-4 of the array's scale, as in the benchmarks."""

    def compare(path, ours, theirs):
        theirs, where = np.asarray(theirs), jax.tree_util.keystr(path)
        if np.issubdtype(theirs.dtype, np.inexact):
            tolerance = 1e-4 * abs(theirs[np.isfinite(theirs)]).max()
            np.testing.assert_allclose(ours, theirs, 0, tolerance, err_msg=where, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, where, strict=True)

    function, *inputs = PROGRAMS[name]
    jax.tree.map_with_path(compare, tenon.jit(function, target=target)(*inputs), by_xla(name))
