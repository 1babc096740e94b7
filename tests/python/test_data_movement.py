"""Views, chains of views, pads, concatenations and gathers, and seeded graphs that fuse them."""

import functools

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from elements import TYPES, random_values
from harness import MODES, Case, lowered

# Each takes NumPy or jax.numpy, and an array of shape (a, b, c).
VIEWS = {
    "swap outer": lambda xp, x: x.transpose(1, 0, 2),
    "swap inner": lambda xp, x: x.transpose(0, 2, 1),
    "rotate": lambda xp, x: x.transpose(2, 0, 1),
    "slice": lambda xp, x: x[1:, 2:-1, 3:],
    "stride": lambda xp, x: x[::2, 1::3, 1::2],
    "reverse": lambda xp, x: xp.flip(x, (0, 2)),
    "column": lambda xp, x: x[:, :, 4],
    "broadcast": lambda xp, x: xp.broadcast_to(x[:, :1, :, None], (*x.shape, 3)),
    "reshape of transpose": lambda xp, x: x.transpose(2, 1, 0).reshape(x.shape[0], -1),
    "transpose of reshape": lambda xp, x: x.reshape(x.shape[::-1]).transpose(1, 2, 0),
    "slice of reshape of slice": lambda xp, x: x[:, 1:, :-1].reshape(-1)[3::5],
    "reverse of stride": lambda xp, x: xp.flip(x[..., ::3], 2).T[1:],
    "pad": lambda xp, x: xp.pad(x, [(1, 0), (0, 2), (3, 18)]),
    "slice of pad": lambda xp, x: xp.pad(x.T, 2, constant_values=1)[1::2, :, 3:].T,
    "concat outer": lambda xp, x: xp.concatenate([x, x[:1], x[:0]], 0),
    "concat inner": lambda xp, x: xp.concatenate([x[..., 5:], x, x[..., :1]], 2),
    "reshape of concat": lambda xp, x: xp.concatenate([x, xp.flip(x, 1)], 1).reshape(2, -1).T,
    "empty": lambda xp, x: x[:, :0],
    "identity": lambda xp, x: x,
}


def both(name, function, *operands):
    return Case(name, functools.partial(function, jnp), operands, np.array(function(np, *operands)))


def views(rng):
    sized = [("f32", (3, 7, 19)), ("f32", (37, 41, 67)), ("i8", (3, 7, 67)), ("f64", (2, 5, 9))]
    for type_name, shape in sized:
        x = random_values(rng, TYPES[type_name], shape)
        for name, view in VIEWS.items():
            yield both(f"{name} {type_name} {shape}", view, x)


def every_type(rng):
    def moved(xp, x):
        return xp.concatenate([x.T[1::2], xp.flip(x, 1).T])

    for name, dtype in TYPES.items():
        x, fill = random_values(rng, dtype, (5, 19)), random_values(rng, dtype, ())
        expected = np.full((29, 8), fill)
        expected[:28, 1:6] = moved(np, x)
        yield Case(
            name,
            lambda x, fill: lax.pad(moved(jnp, x), fill, [(0, 1, 0), (1, 2, 0)]),
            [x, fill],
            expected,
        )


def general_pads(rng):
    x = random_values(rng, np.float32, (4, 19))
    for config in [(1, 2, 1), (0, 3, 2)], [(-1, 2, 0), (3, -5, 0)], [(-2, -1, 2), (-3, 1, 1)]:
        expected = x
        for axis, (low, high, interior) in enumerate(config):
            rows = np.moveaxis(expected, axis, 0)
            spread = np.full(
                (10 + (len(rows) - 1) * (interior + 1) + 1 + 10, rows.shape[1]), -0.0, x.dtype
            )
            spread[10 : -10 : interior + 1] = rows
            expected = np.moveaxis(spread[10 - low : len(spread) - 10 + high], 0, axis)
        yield Case(
            f"pad {config}",
            lambda x, config=config: lax.pad(x, np.float32(-0.0), config),
            [x],
            expected,
        )


def gathers(rng):
    def take(axis, x, indices):
        numbers = lax.GatherDimensionNumbers(
            tuple(d + 2 * (d > axis) - (d > axis) for d in range(3) if d != axis), (axis,), (axis,)
        )
        sizes = [1 if d == axis else size for d, size in enumerate(x.shape)]
        return lax.gather(x, indices[..., None], numbers, sizes, mode="promise_in_bounds")

    for dtype, index_type in (np.float32, np.int32), (np.int8, np.int64), (np.float64, np.uint8):
        x = random_values(rng, dtype, (5, 7, 19))
        indices = rng.integers(0, 22, (3, 11)).astype(index_type)
        indices[0, :2] = np.iinfo(index_type).min, np.iinfo(index_type).max
        for axis in range(3):
            expected = x.take(np.clip(indices, 0, x.shape[axis] - 1), axis)
            name = f"take {x.dtype} by {indices.dtype} on {axis}"
            yield Case(name, functools.partial(take, axis), [x, indices], expected)

    table, ids = random_values(rng, np.float32, (101, 67)), rng.integers(0, 101, (2, 999))
    yield both(
        "embedding", lambda xp, table, ids: xp.take(table, ids, 0, mode="clip") * 2, table, ids
    )
    yield both("points", lambda xp, table, ids: table[ids[0], ids[1] % 67], table, ids)
    yield both("along", lambda xp, x, ids: xp.take_along_axis(x[:2], ids % 67, 1), table, ids)
    for start in (3, 5), (100, 66):
        row, column = np.minimum(start, (101 - 9, 67 - 21))
        expected = table[row : row + 9, column : column + 21]
        yield Case(
            f"dynamic slice {start}",
            lambda x, at: lax.dynamic_slice(x, at, (9, 21)),
            [table, np.int32(start)],
            expected,
        )


def fit(xp, y, x):
    """`y`, cut or repeated to the shape of `x`."""
    return xp.tile(y.reshape(-1), -(-x.size // y.size))[: x.size].reshape(x.shape)


# Each takes two earlier values and a random integer, and is defined to the bit.
STEPS = [
    lambda xp, x, y, n: x + fit(xp, y, x),
    lambda xp, x, y, n: x * fit(xp, y, x) - x,
    lambda xp, x, y, n: xp.where(x > fit(xp, y, x), x, -x),
    lambda xp, x, y, n: x * x + n % 7,
    lambda xp, x, y, n: abs(x) - x[..., :1],
    lambda xp, x, y, n: x - x.max(n % x.ndim, keepdims=True) + 1,
    lambda xp, x, y, n: abs(x).min(n % x.ndim, keepdims=True) * 3,
    lambda xp, x, y, n: x + (x > 0).sum(n % x.ndim, keepdims=True).astype(x.dtype),
    lambda xp, x, y, n: x.astype(np.float16 if x.dtype == np.float32 else np.int8).astype(x.dtype),
    lambda xp, x, y, n: xp.moveaxis(x, n % x.ndim, -1),
    lambda xp, x, y, n: xp.flip(x, n % x.ndim),
    lambda xp, x, y, n: x.reshape(x.shape[::-1]),
    lambda xp, x, y, n: x.reshape(-1, x.shape[-1], 1) if n % 2 else x.reshape(x.shape[0], -1),
    lambda xp, x, y, n: x[x.shape[0] // 3 :, ..., :: 1 + n % 3],
    lambda xp, x, y, n: xp.pad(x, [(n % 3, n % 2)] * x.ndim, constant_values=n % 5),
    lambda xp, x, y, n: xp.concatenate([x, fit(xp, y, x)], n % x.ndim),
]


def random_graphs(rng):
    def evaluate(steps, xp, *inputs):
        values = list(inputs)
        for step, other, n in steps:
            values.append(STEPS[step](xp, values[-1], values[other % len(values)], n))
        return values[-1]

    for index in range(24):
        dtype = np.int32 if index % 3 == 0 else np.float32
        shapes = rng.choice([1, 2, 3, 5, 16, 17, 33], (2, 3))
        steps = rng.integers(0, [len(STEPS), 100, 100], (10, 3)).tolist()
        inputs = [random_values(rng, dtype, shape) for shape in shapes]
        yield both(f"graph {index}", functools.partial(evaluate, steps), *inputs)
        yield both(f"start of graph {index}", functools.partial(evaluate, steps[:4]), *inputs)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("cases", [views, every_type, general_pads, gathers, random_graphs])
def test_data_movement(cases, mode):
    lowered(cases).check(mode)
