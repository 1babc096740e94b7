"""`tenon.jit` treats arguments and results as `jax.jit` does."""

import collections

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tenon

X = np.float32([[1, -2, 3], [4, 5, -6]])


def test_pytrees_and_keywords():
    Pair = collections.namedtuple("Pair", "low high")

    @tenon.jit
    def function(tree, *, scale, unused=None):
        return {
            "pair": Pair(tree["a"].min(), tree["b"][1] * scale),
            "none": None,
            "same": tree["a"],
        }

    result = function({"a": X, "b": [X, X[0]]}, unused=X, scale=2)
    expected = {"pair": Pair(np.float32(-6), X[0] * 2), "none": None, "same": X}
    assert jax.tree.structure(result) == jax.tree.structure(expected)
    for ours, theirs in zip(jax.tree.leaves(result), jax.tree.leaves(expected), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    assert function.__name__ == "function"
    assert tenon.jit(lambda: ())() == ()


def test_one_compile_for_each_signature():
    traces = []

    @tenon.jit(static_argnums=1)
    def function(x, axis):
        traces.append((x.shape, x.dtype.name, axis))
        return x.sum(axis)

    for x, axis in [(X, 0), (X + 1, 0), (X, 1), (X.T, 0), (np.int32(X), 0), (jnp.asarray(X), 1)]:
        np.testing.assert_array_equal(function(x, axis), np.sum(x, axis))
    assert traces == [
        ((2, 3), "float32", 0),
        ((2, 3), "float32", 1),
        ((3, 2), "float32", 0),
        ((2, 3), "int32", 0),
    ]
    np.testing.assert_array_equal(function(X, axis=1), X.sum(1))


@pytest.mark.parametrize("x64", [False, True])
def test_types_follow_jax(x64):
    def function(x, y):
        return x * y

    fast = tenon.jit(function)
    with jax.enable_x64(x64):
        for inputs in (np.float16(X), 0.1), (np.float16(X), np.float32(0.1)), (np.float64(X), 3):
            np.testing.assert_array_equal(fast(*inputs), jax.jit(function)(*inputs), strict=True)


def test_captured_arrays_are_not_inputs():
    weight, key = jnp.asarray(X.T), jax.random.key(1)
    result = tenon.jit(lambda x: (x @ weight, jax.random.key_data(key)))(X)
    np.testing.assert_array_equal(result[0], X @ X.T)
    np.testing.assert_array_equal(result[1], [0, 1])


def test_keys_go_in_and_come_out():
    key = jax.random.key(7)
    assert (tenon.jit(jax.random.split)(key) == jax.random.split(key)).all()


def test_donation():
    update = tenon.jit(
        lambda row, state: {"cache": state["cache"].at[1].set(row)}, donate_argnames="state"
    )
    cache = X.copy()
    result = update(X[0], {"cache": cache})["cache"]
    np.testing.assert_array_equal(result, X[[0, 0]])
    assert np.shares_memory(result, cache)


def test_inside_other_transformations():
    cube = tenon.jit(lambda x: (x**3).sum())
    np.testing.assert_array_equal(tenon.jit(jax.grad(cube))(X), 3 * X**2)


def test_errors():
    with pytest.raises(tenon.Error, match="expected arrays"):
        tenon.jit(lambda x: x)("text")
    with pytest.raises(tenon.Error, match="unhashable"):
        tenon.jit(lambda x, axes: x, static_argnames="axes")(X, [0])
    with pytest.raises(tenon.Error, match="no option backend"):
        tenon.jit(abs, backend="gpu")


@pytest.mark.parametrize(
    "option", [{"static_argnames": "sise"}, {"donate_argnums": 2}, {"static_argnums": -3}]
)
def test_a_parameter_that_does_not_exist(option):
    with pytest.raises(tenon.Error, match="has no parameter"):
        tenon.jit(lambda x, size: x, **option)
