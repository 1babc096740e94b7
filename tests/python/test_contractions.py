"""Reductions, pooling, dots and convolutions, whose order of summation is free."""

import functools
import itertools

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from numpy.lib.stride_tricks import sliding_window_view

from elements import CLASS, TYPES, random_values, special_values
from harness import MODES, Case, lowered


def summed(name, function, reference, operands, dtype=None, **options):
    """A case whose `reference` sums products of its operands.

    In any order, n terms are off by at most n * eps * sum(|term|), with the eps of an accumulator
    of 32 bits or more. Rounding to the result's type adds its own eps. Integers wrap exactly.
    """
    dtype = np.dtype(dtype or operands[0].dtype)
    if CLASS[dtype] in "bsu":
        expected = np.asarray(reference(*(x.astype(np.int64) for x in operands))).astype(dtype)
        return Case(name, function, operands, expected, **options)
    wide = [x.astype(np.complex128 if CLASS[dtype] == "c" else np.float64) for x in operands]
    exact, terms = np.asarray(reference(*wide)), reference(*(np.ones(x.shape) for x in wide))
    eps = float(ml_dtypes.finfo(dtype).eps)
    bound = terms * min(eps, 2.0**-23) * reference(*map(abs, wide)) + eps * abs(exact)
    return Case(name, function, operands, exact.astype(dtype), bound=bound, **options)


def reductions(rng):
    def reduce(combine, start, axes):
        return lambda x: lax.reduce(x, np.array(start, x.dtype), combine, axes)

    every = [axes for n in (1, 2, 3) for axes in itertools.combinations(range(3), n)]
    runs = [("f32", (5, 7, 19), every), ("f32", (37, 41, 67), every)]
    runs += [("f32", (3, 0, 2), [(1,)]), ("f32", (1, 1, 100_003), [(2,)])]
    runs += [
        (name, (3, 5, 67), [(1,), (2,)]) for name in ("i8", "ui16", "i64", "bf16", "f16", "f64")
    ]
    for type_name, shape, choices in runs:
        x = random_values(rng, TYPES[type_name], shape)
        for axes in choices:
            name = f"{type_name} {shape} over {axes}"
            yield summed(
                f"sum {name}", reduce(lax.add, 0, axes), functools.partial(np.sum, axis=axes), [x]
            )
            if x.size:
                yield Case(
                    f"max {name}",
                    functools.partial(jnp.max, axis=axes),
                    [x],
                    np.asarray(x.max(axes)),
                )

    awkward = rng.choice(special_values(np.dtype(np.float32)), (67, 19))
    powers = rng.choice(np.float32([-2, -1, 0.5, 1]), (67, 19))
    odd, flags = random_values(rng, np.int32, (67, 19)) | 1, rng.random((67, 19)) < 0.05
    z = random_values(rng, np.complex64, (67, 19))
    for axis in 0, 1:
        for name, x in (
            ("min", awkward),
            ("min", odd),
            ("prod", powers),
            ("any", flags),
            ("all", ~flags),
            ("argmax", awkward),
            ("argmin", powers),
        ):
            function = functools.partial(getattr(jnp, name), axis=axis)
            yield Case(f"{name} {x.dtype} over {axis}", function, [x], getattr(x, name)(axis))
        yield Case(
            f"prod i32 over {axis}", reduce(lax.mul, 1, [axis]), [odd], odd.prod(axis, np.int32)
        )
        yield Case(
            f"xor over {axis}",
            reduce(lax.bitwise_xor, 0, [axis]),
            [odd],
            np.bitwise_xor.reduce(odd, axis),
        )
        yield Case(
            f"max from 1.5 over {axis}",
            reduce(lax.max, 1.5, [axis]),
            [powers],
            powers.max(axis, initial=1.5),
        )
        yield summed(
            f"complex sum over {axis}",
            reduce(lax.add, 0, [axis]),
            functools.partial(np.sum, axis=axis),
            [z],
        )


def windows(x, sizes, strides, padding, dilations, fill=0):
    """Each position's window: the input's dimensions, then the window's."""
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(sizes, dilations, strict=True)]
    every = sliding_window_view(np.pad(x, padding, constant_values=fill), spans)
    return every[tuple(slice(None, None, step) for step in (*strides, *dilations))]


def pooling(rng):
    none = (0, 0)
    for shape, *geometry in [
        ((2, 13, 11, 19), (1, 3, 3, 1), (1, 2, 2, 1), [none, (1, 1), (1, 1), none], (1, 1, 1, 1)),
        ((1, 57, 59, 35), (1, 2, 3, 1), (1, 1, 2, 1), [none, (0, 1), (2, 0), none], (1, 2, 1, 1)),
        ((2, 3, 13, 37), (1, 1, 3, 2), (1, 1, 2, 2), [none, none, (1, 1), (0, 1)], (1, 1, 1, 1)),
        ((67,), (5,), (1,), [(4, 0)], (3,)),
    ]:
        x = random_values(rng, np.float32, shape) - 1
        inner = tuple(range(-len(shape), 0))

        def pool(start, combine, x, geometry=geometry):
            return lax.reduce_window(
                x, np.float32(start), combine, *geometry[:3], window_dilation=geometry[3]
            )

        def total(x, geometry=geometry, inner=inner):
            return windows(x, *geometry).sum(inner)

        largest = windows(x, *geometry, fill=-np.inf).max(inner)
        yield Case(f"max pool {shape}", functools.partial(pool, -np.inf, lax.max), [x], largest)
        yield summed(f"sum pool {shape}", functools.partial(pool, 0, lax.add), total, [x])


def dot(rng, spec, sizes, type_name="f32", weights=(), result=None):
    dims = dict(zip("mnkb", sizes, strict=False))
    shapes = [[dims[letter] for letter in side] for side in spec.split("->")[0].split(",")]
    operands = [random_values(rng, TYPES[type_name], shape) for shape in shapes]
    function = functools.partial(
        jnp.einsum, spec, preferred_element_type=result or TYPES[type_name]
    )
    name = f"{spec} {sizes} {type_name} weights {weights}"
    return summed(
        name, function, functools.partial(np.einsum, spec), operands, result, weights=weights
    )


def dot_shapes(rng):
    shapes = [(1, 1, 1), (1, 67, 35), (67, 1, 35), (7, 5, 1), (5, 3, 0), (6, 64, 16), (13, 17, 19)]
    for sizes in [*shapes, (1, 1031, 259), (131, 197, 67), (9, 70, 1201)]:
        for weights in (), (1,):
            yield dot(rng, "mk,kn->mn", sizes, weights=weights)


def dot_layouts(rng):
    for spec in (
        "km,kn->mn", "mk,nk->mn", "km,nk->nm", "bmk,bkn->bmn", "mbk,nbk->mbn", "bmk,kn->bmn",
        "mk,bkn->mbn", "mkb,bkn->mn", "k,kn->n", "mk,k->m", "k,k->", "bk,bk->b", "m,n->mn",
    ):  # fmt: skip
        for weights in (), (0,), (1,):
            yield dot(rng, spec, (13, 37, 19, 3), weights=weights)


def dot_types(rng):
    for weights in (), (1,):
        for name in "i1", "i8", "ui8", "i32", "i64", "bf16", "f16", "f64", "complex<f32>":
            yield dot(rng, "mk,kn->mn", (7, 37, 3 if name == "i1" else 67), name, weights)
        for name, result in ("i8", np.int32), ("ui8", np.uint32), ("bf16", np.float32):
            yield dot(rng, "mk,kn->mn", (7, 37, 67), name, weights, result)


def small_integers(rng, *shape):
    """Their sums are exact in any order."""
    return rng.integers(1, 8, shape).astype(np.float32) * rng.choice(np.float32([-1, 1]), shape)


def dot_epilogues(rng):
    """`r` has the result's shape, and its first row and column serve as biases."""
    epilogues = {
        "bias and relu": lambda xp, y, r: xp.maximum(y + r[0], 0),
        "column scale and residual": lambda xp, y, r: y * r[:, :1] + r,
        "transposed": lambda xp, y, r: (y - r).T,
        "narrowed": lambda xp, y, r: xp.clip(y, -100, 100).astype(np.int8),
        "compared": lambda xp, y, r: y > r,
        "sliced": lambda xp, y, r: y[:, 3:20] + y[:, -17:],
        "reduced": lambda xp, y, r: y - y.max(1, keepdims=True),
        "chained": lambda xp, y, r: xp.clip(y, -9, 9) @ r.T + 1,
    }
    for (name, epilogue), (m, weights) in itertools.product(
        epilogues.items(), [(1, (1,)), (29, (1,)), (29, ())]
    ):
        a, b, r = (small_integers(rng, *shape) for shape in [(m, 35), (35, 83), (m, 83)])

        def function(a, b, r, epilogue=epilogue):
            return epilogue(jnp, a @ b, r)

        yield Case(
            f"{name}, {m} rows, weights {weights}",
            function,
            [a, b, r],
            epilogue(np, a @ b, r),
            weights=weights,
        )


def convolution(
    rng,
    shape,
    kernel,
    out,
    stride=1,
    pad=(0, 0),
    dilation=1,
    groups=1,
    layout="NHWC HWIO",
    type_name="f32",
    weights=(1,),
):
    """`shape` is NHWC, whichever `layout` the operands are given in."""
    data, filters = layout.split()
    geometry = (
        (1, *kernel, 1),
        (1, stride, stride, 1),
        [(0, 0), pad, pad, (0, 0)],
        (1, dilation, dilation, 1),
    )

    def reference(x, w):
        patches = windows(np.einsum(f"{data}->NHWC", x), *geometry)[..., 0, :, :, 0]
        patches = patches.reshape(*patches.shape[:3], groups, -1, *kernel)
        w = np.einsum(f"{filters}->HWIO", w).reshape(*kernel, -1, groups, out // groups)
        y = np.einsum("nyxgihw,hwigo->nyxgo", patches, w, optimize=True)
        return np.einsum(f"NHWC->{data}", y.reshape(*y.shape[:3], out))

    def function(x, w):
        return lax.conv_general_dilated(
            x, w, [stride] * 2, [pad] * 2, None, [dilation] * 2, (data, filters, data), groups
        )

    x = np.einsum(f"NHWC->{data}", random_values(rng, TYPES[type_name], shape))
    w = np.einsum(
        f"HWIO->{filters}", random_values(rng, TYPES[type_name], (*kernel, shape[3] // groups, out))
    )
    name = f"{layout} {type_name} {shape} by {kernel} to {out}, {stride=} {groups=} {weights=}"
    return summed(name, function, reference, [x, w], weights=weights)


def convolutions(rng):
    for weights in (), (1,):
        case = functools.partial(convolution, rng, weights=weights)
        yield case((2, 7, 9, 19), (1, 1), 37)
        yield case((1, 9, 7, 19), (1, 1), 70, stride=2)
        yield case((1, 23, 21, 17), (3, 3), 67, pad=(1, 1))
        yield case((1, 21, 19, 3), (7, 7), 16, stride=2, pad=(3, 3))
        yield case((2, 11, 13, 5), (2, 3), 7, pad=(0, 2), dilation=2)
        yield case((1, 3, 3, 5), (3, 3), 1)
        yield case((1, 9, 11, 12), (3, 3), 18, pad=(1, 1), groups=3)
        yield case((2, 29, 31, 37), (3, 3), 37, pad=(1, 1), groups=37)
        yield case((1, 13, 11, 19), (5, 5), 19, stride=2, pad=(1, 2), groups=19)
        yield case((1, 9, 11, 5), (3, 3), 10, dilation=2, groups=5)
        yield case((2, 11, 19, 5), (3, 3), 17, stride=2, pad=(1, 1), layout="NCHW OIHW")
        yield case((1, 11, 19, 6), (3, 3), 6, pad=(1, 1), groups=6, layout="NCHW OIHW")
        yield case((3, 5, 7, 4), (2, 2), 5, layout="CHWN IOHW")
    for type_name in "i32", "bf16", "f64":
        yield convolution(rng, (1, 7, 9, 5), (3, 3), 19, pad=(1, 1), type_name=type_name)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "cases", [reductions, pooling, dot_shapes, dot_layouts, dot_types, dot_epilogues, convolutions]
)
def test_contractions(cases, mode):
    lowered(cases).check(mode)


def spread_convolutions(rng):
    """An input with gaps, against the same input with its zeros written out."""
    layout = "NHWC", "HWIO", "NHWC"
    geometries = [(4, 2, (2, 2)), (3, 2, (1, 2)), (1, 2, (0, 1)), (5, 3, (-1, 7)), (2, 2, (4, -2))]
    for (size, spacing, pad), groups in zip(geometries, [1, 1, 1, 2, 2], strict=True):
        x, w = small_integers(rng, 2, 5, 6, 4), small_integers(rng, size, size, 4 // groups, 6)
        spoilt_x, spoilt_w = x.copy(), w.copy()
        spoilt_x[0, 2, 2, 0] = spoilt_w[0, 0, 0, 1] = np.inf

        def spread(x, w, spacing=spacing, pad=pad, groups=groups):
            return lax.conv_general_dilated(
                x, w, (1, 1), [pad] * 2, [spacing] * 2, None, layout, groups
            )

        for image, weights in (x, w), (spoilt_x, w), (x, spoilt_w):
            padding = [(0, 0, 0), *[(*pad, spacing - 1)] * 2, (0, 0, 0)]
            whole = np.asarray(lax.pad(image, np.float32(0), padding))
            patches = sliding_window_view(whole, (size, size), (1, 2))
            pairs = zip(np.split(patches, groups, 3), np.split(weights, groups, 3), strict=True)
            sums = np.concatenate([np.einsum("nhwcij,ijco->nhwo", *pair) for pair in pairs], -1)
            yield Case(f"{size} taps, {spacing} apart, {pad}", spread, [image, weights], sums + 0)


def byte_products(rng):
    """Neither side is constant."""
    for m, k, n in (16, 5, 3), (40, 67, 100), (130, 4200, 33):
        for left in np.int8, np.uint8:
            a = rng.integers(0, 256, (m, k), np.uint8).view(left)
            b = rng.integers(-128, 128, (k, n), np.int8)
            product = functools.partial(lax.dot, preferred_element_type=np.int32)
            yield Case(f"{a.dtype} {m} {k} {n}", product, [a, b], a.astype("i4") @ b.astype("i4"))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("cases", [spread_convolutions, byte_products])
def test_exact_products(cases, mode):
    lowered(cases).check(mode)
