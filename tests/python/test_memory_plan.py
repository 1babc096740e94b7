"""Loops, branches and updates in place keep the values that they would have without sharing."""

import itertools
import json
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tenon

T, I = "tensor<4xi32>", "tensor<i32>"  # noqa: E741


class RandomProgram:
    """Each method gives StableHLO text, and a function that runs it on a dict of NumPy values."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = (f"%v{number}" for number in itertools.count())

    def pick(self, scope):
        return self.random.choice(scope if self.random.random() < 0.3 else scope[-3:])

    def block(self, scope, depth, count):
        """Also gives `count` values to yield."""
        scope, text, steps = list(scope), "", []
        for _ in range(self.random.randint(0 if depth else 5, 6)):
            kinds = [self.subtract, self.reverse, self.update, self.update]
            make = self.random.choice(kinds + [self.loop, self.case] * (depth < 2))
            results = [next(self.names) for _ in range(3 if make in (self.loop, self.case) else 1)]
            line, step = make(results, scope, depth)
            text += line + "\n"
            steps.append((results, step))
            scope += results
        yielded = [self.pick(scope) for _ in range(count)]

        def run(values):
            for results, step in steps:
                values.update(zip(results, step(values), strict=True))
            return [values[name] for name in yielded]

        return text, ", ".join(yielded), run

    def subtract(self, results, scope, _):
        a, b = self.pick(scope), self.pick(scope)
        text = f"{results[0]}m = stablehlo.multiply {a}, %three : {T}\n"
        text += f"{results[0]} = stablehlo.subtract {results[0]}m, {b} : {T}"
        return text, lambda v: [v[a] * 3 - v[b]]

    def reverse(self, results, scope, _):
        a = self.pick(scope)
        return f"{results[0]} = stablehlo.reverse {a}, dims = [0] : {T}", lambda v: [v[a][::-1]]

    def update(self, results, scope, _):
        (r,), a, b = results, self.pick(scope), self.pick(scope)
        text = f"{r}s = stablehlo.slice {b} [0:2] : ({T}) -> tensor<2xi32>\n"
        text += f"{r} = stablehlo.dynamic_update_slice {a}, {r}s, %one"
        text += f" : ({T}, tensor<2xi32>, {I}) -> {T}"
        return text, lambda v: [np.concatenate([v[a][:1], v[b][:2], v[a][3:]])]

    def loop(self, results, scope, depth):
        inits = [self.pick(scope) for _ in results]
        i, *carried = (next(self.names) for _ in range(4))
        body, yielded, run = self.block(scope + carried, depth + 1, 3)
        starts = ", ".join(f"{name} = {init}" for name, init in zip(carried, inits, strict=True))
        text = f"""{i}end, {", ".join(results)} = stablehlo.while({i} = %one, {starts})
          : {I}, {T}, {T}, {T} cond {{
            {i}go = stablehlo.compare LT, {i}, %four : ({I}, {I}) -> tensor<i1>
            stablehlo.return {i}go : tensor<i1>
          }} do {{ {body}
            {i}next = stablehlo.add {i}, %one : {I}
            stablehlo.return {i}next, {yielded} : {I}, {T}, {T}, {T}
          }}"""

        def step(values):
            state = [values[name] for name in inits]
            for _ in range(3):
                state = run(values | dict(zip(carried, state, strict=True)))
            return state

        return text, step

    def case(self, results, scope, depth):
        r, a = results[0], self.pick(scope)
        branches = [self.block(scope, depth + 1, 3) for _ in range(2)]
        regions = ", ".join(
            f"{{ {b} stablehlo.return {y} : {T}, {T}, {T} }}" for b, y, _ in branches
        )
        text = f"""{r}s = stablehlo.slice {a} [0:1] : ({T}) -> tensor<1xi32>
          {r}r = stablehlo.reshape {r}s : (tensor<1xi32>) -> {I}
          {r}i = stablehlo.and {r}r, %one : {I}
          {", ".join(results)} = "stablehlo.case"({r}i) ({regions}) : ({I}) -> ({T}, {T}, {T})"""
        return text, lambda v: branches[v[a][0] & 1][2](v)


@pytest.mark.parametrize("seed", range(12))
def test_random_control_flow(seed, target):
    names = ["%a", "%b", "%c"]
    body, yielded, run = RandomProgram(seed).block(names, 0, 4)
    types = ", ".join([T] * 4)
    text = f"""func.func @main(%a: {T}, %b: {T}, %c: {T}, %one: {I}, %four: {I}) -> ({types}) {{
      %three = stablehlo.constant dense<3> : {T}
      {body} return {yielded} : {types}
    }}"""
    program = tenon.compile(text, target=target, donate=["arg1", "arg2"])
    for inputs in np.random.default_rng(seed).integers(-999, 999, (4, 3, 4), np.int32):
        expected = run(dict(zip(names, inputs, strict=True)))
        given = inputs.copy()
        np.testing.assert_array_equal(program(*given, np.int32(1), np.int32(4)), expected)
        np.testing.assert_array_equal(given[0], inputs[0])


def copied_types(commands):
    """The type of each tensor that these commands, or those nested in them, copy."""
    for command in commands:
        if command.get("params") == "CopyOpParams":
            yield command["outputs"][0]["type"]
        for block in command.get("blocks", []):
            yield from copied_types(block)


def describe(cli, tmp_path, program):
    program.save(tmp_path / "m.tenon")
    return json.loads(cli("inspect", tmp_path / "m.tenon", "--json").stdout)


def test_scan_copies_neither_its_sequence_nor_its_weights(cli, tmp_path, target, rng):
    def rnn(xs, w):
        return jax.lax.scan(lambda h, x: (jnp.tanh(h @ w + x),) * 2, jnp.zeros(8), xs)[1]

    xs, w = rng.normal(size=(1000, 8)).astype("f4"), rng.normal(size=(8, 8)).astype("f4") / 8
    program = tenon.compile(jax.jit(rnn).lower(xs, w).as_text(), target=target)
    np.testing.assert_allclose(program(xs, w), rnn(xs, w), atol=1e-5)
    description = describe(cli, tmp_path, program)
    assert not {"tensor<1000x8xf32>", "tensor<8x8xf32>"} & {*copied_types(description["commands"])}
    assert description["arena_bytes"] < 1024


@pytest.mark.parametrize("donor", ["option", "model", None])
def test_only_a_donated_cache_is_updated_in_place(cli, tmp_path, target, donor):
    def append(cache, row, position):
        return jax.lax.dynamic_update_slice(cache, row, (position, 0))

    cache, row, position = np.zeros((64, 8), "f4"), np.ones((1, 8), "f4"), np.int32(5)
    jitted = jax.jit(append, donate_argnums=[0] * (donor == "model"))
    text = jitted.lower(cache, row, position).as_text()
    program = tenon.compile(text, target=target, donate=["arg0"] * (donor == "option"))
    result = program(cache, row, position)
    assert result[5].sum() == result.sum() == 8
    assert np.shares_memory(result, cache) == (donor is not None)
    assert cache.sum() == (8 if donor else 0)
    copies = [*copied_types(describe(cli, tmp_path, program)["commands"])]
    assert copies == ([] if donor else ["tensor<64x8xf32>"])


def test_equal_weights_are_stored_once_and_bytes_repeat(cli, tmp_path, target, rng):
    w = rng.normal(size=1000).astype("f4")
    text = jax.jit(lambda x, a, b: x * a + b).lower(w, w, w).as_text()
    images = []
    for _ in range(2):
        program = tenon.compile(text, {"arg1": w, "arg2": w.copy()}, target)
        assert describe(cli, tmp_path, program)["weights_bytes"] == 4032
        images.append((tmp_path / "m.tenon").read_bytes())
    assert images[0] == images[1]
    np.testing.assert_array_equal(program(w), w * w + w)
