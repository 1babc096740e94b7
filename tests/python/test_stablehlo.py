"""StableHLO's ops in random general forms, against the specification's formulas as plain loops."""

import functools

import numpy as np
import pytest

from elements import tensor
from harness import Case, Suite

COUNT = 16


def values(rng, shape, dtype=np.int32):
    return rng.integers(-9, 10, shape).astype(dtype)


def some(rng, low, high, count):
    return rng.integers(low, high + 1, count).tolist()


def subset(rng, items, count):
    return rng.permutation(list(items))[:count].astype(int).tolist()


def array(items, element="i64"):
    listed = ", ".join(str(item).lower() for item in items)
    return f"array<{element}: {listed}>" if listed else f"array<{element}>"


def padding(pairs):
    return f"padding = dense<{pairs or ''}> : tensor<{len(pairs)}x2xi64>"


def region(op, index, result="i32"):
    """`op` of two i32 scalars. Every fourth is inside an `if`, and so is not elementwise."""
    step = f"%v = stablehlo.{op} %p, %q : (tensor<i32>, tensor<i32>) -> tensor<{result}>\n"
    step += f"stablehlo.return %v : tensor<{result}>"
    if index % 4 == 3:
        step = f"""%c = stablehlo.compare LT, %p, %q : (tensor<i32>, tensor<i32>) -> tensor<i1>
            %w = "stablehlo.if"(%c) ({{{step}}}, {{{step}}}) : (tensor<i1>) -> tensor<{result}>
            stablehlo.return %w : tensor<{result}>"""
    return f"{{^bb0(%p: tensor<i32>, %q: tensor<i32>):\n{step}}}"


def case(op, operands, expected, attributes):
    name = f"{op}({', '.join(map(tensor, operands))}) {attributes}"
    return Case(name, f"stablehlo.{op}", operands, np.asarray(expected), attributes=attributes)


def padded(x, value, pairs, dilations):
    sizes = zip(x.shape, pairs, dilations, strict=True)
    result = np.full([sum(pair) + (n - 1) * step + 1 for n, pair, step in sizes], value, x.dtype)
    for at in np.ndindex(x.shape):
        to = [low + i * step for i, (low, _), step in zip(at, pairs, dilations, strict=True)]
        if all(0 <= i < n for i, n in zip(to, result.shape, strict=True)):
            result[tuple(to)] = x[at]
    return result


def windows(x, sizes, strides, dilations):
    """[positions..., sizes...]"""
    steps = list(zip(x.shape, sizes, strides, dilations, strict=True))
    counts = [max(0, (n - (size - 1) * gap - 1) // stride + 1) for n, size, stride, gap in steps]
    result = np.empty(counts + list(sizes), x.dtype)
    for at in np.ndindex(result.shape):
        rank = x.ndim
        result[at] = x[tuple(np.multiply(at[:rank], strides) + np.multiply(at[rank:], dilations))]
    return result


class Indexing:
    """The dimension numbers, operand and indices of a gather or scatter."""

    def __init__(self, rng):
        rank = int(rng.integers(1, 5))
        self.operand = values(rng, some(rng, 2, 4, rank))
        roles = rng.choice(["window", "collapsed", "batching"], rank, p=[0.5, 0.3, 0.2])
        self.kept, self.collapsed, self.batching = (
            np.flatnonzero(roles == role).tolist() for role in ("window", "collapsed", "batching")
        )
        self.sizes = [
            int(rng.integers(1, n + 1)) if dim in self.kept else 1
            for dim, n in enumerate(self.operand.shape)
        ]
        movable = self.kept + self.collapsed
        self.map = subset(rng, movable, rng.integers(len(movable) + 1) or rng.integers(3))
        batch = some(rng, 1, 3, len(self.batching) + rng.integers(3))
        self.paired = subset(rng, range(len(batch)), len(self.batching))
        for dim, position in zip(self.batching, self.paired, strict=True):
            batch[position] = self.operand.shape[dim]
        self.vectors = rng.integers(-1, 5, [*batch, len(self.map)]).astype(np.int32)
        self.vector_dim = int(rng.integers(len(batch) + 1))
        self.indices = np.ascontiguousarray(np.moveaxis(self.vectors, -1, self.vector_dim))
        if self.indices.shape[self.vector_dim :] == (1,):
            self.indices = self.indices.reshape(batch)
        self.window_dims = sorted(subset(rng, range(len(batch) + len(self.kept)), len(self.kept)))
        self.shape = list(batch)
        for position, dim in zip(self.window_dims, self.kept, strict=True):
            self.shape.insert(position, self.sizes[dim])

    def start_and_offset(self, at):
        batch = tuple(i for dim, i in enumerate(at) if dim not in self.window_dims)
        start, offset = np.zeros((2, self.operand.ndim), int)
        start[self.map] = self.vectors[batch]
        start[self.batching] = [batch[position] for position in self.paired]
        offset[self.kept] = [at[dim] for dim in self.window_dims]
        return start, offset

    def record(self, *names):
        paired = [dim + (dim >= self.vector_dim) for dim in self.paired]
        lists = self.window_dims, self.collapsed, self.batching, paired, self.map
        fields = "".join(f"{name} = {dims}, " for name, dims in zip(names, lists, strict=True))
        return f"<{fields}index_vector_dim = {self.vector_dim}>"


def gather(rng, index):
    at = Indexing(rng)
    expected = np.empty(at.shape, np.int32)
    for position in np.ndindex(expected.shape):
        start, offset = at.start_and_offset(position)
        start = np.clip(start, 0, np.subtract(at.operand.shape, at.sizes))
        expected[position] = at.operand[tuple(start + offset)]
    dims = at.record(
        "offset_dims",
        "collapsed_slice_dims",
        "operand_batching_dims",
        "start_indices_batching_dims",
        "start_index_map",
    )
    attributes = f"{{dimension_numbers = #stablehlo.gather{dims}, slice_sizes = {array(at.sizes)}}}"
    return case("gather", [at.operand, at.indices], expected, attributes)


def scatter(rng, index):
    at = Indexing(rng)
    updates, expected = values(rng, at.shape), at.operand.copy()
    for position in np.ndindex(updates.shape):
        target = sum(at.start_and_offset(position))
        if np.all((target >= 0) & (target < expected.shape)):
            expected[tuple(target)] -= updates[position]
    dims = at.record(
        "update_window_dims",
        "inserted_window_dims",
        "input_batching_dims",
        "scatter_indices_batching_dims",
        "scatter_dims_to_operand_dims",
    )
    attributes = f"({region('subtract', index)})"
    attributes += f"{{scatter_dimension_numbers = #stablehlo.scatter{dims}}}"
    return case("scatter", [at.operand, at.indices, updates], expected, attributes)


def pad(rng, index):
    rank = index % 3 + 1
    x, value = values(rng, some(rng, 4, 6, rank)), values(rng, ())
    low, high, gaps = some(rng, -2, 3, rank), some(rng, -2, 3, rank), some(rng, 0, 2, rank)
    expected = padded(x, value, list(zip(low, high, strict=True)), np.add(gaps, 1))
    attributes = f"""{{edge_padding_low = {array(low)}, edge_padding_high = {array(high)},
                       interior_padding = {array(gaps)}}}"""
    return case("pad", [x, value], expected, attributes)


def convolution(rng, index):
    rank = index % 4
    feature_groups, batch_groups = [(1, 1), (2, 1), (1, 2), (3, 1)][index // 4 % 4]
    groups = feature_groups * batch_groups
    batch, inputs, outputs = some(rng, 1, 3, 3)
    sizes, strides, spread, gaps = (some(rng, 1, 2, rank) for _ in range(4))
    pairs = [some(rng, -1, 2, 2) for _ in range(rank)]
    reversal = (rng.random(rank) < 0.4).tolist()
    x = values(rng, [batch * batch_groups, *some(rng, 4, 5, rank), inputs * feature_groups], "f4")
    w = values(rng, [*sizes, inputs, outputs * groups], "f4")

    parts = np.split(x, groups, axis=0 if batch_groups > 1 else -1)
    results = []
    for part, kernel in zip(parts, np.split(w, groups, axis=-1), strict=True):
        part = padded(part, 0, [(0, 0), *pairs, (0, 0)], [1, *spread, 1])
        patches = windows(part, [1, *sizes, inputs], [1, *strides, 1], [1, *gaps, 1])
        patches = patches.squeeze((rank + 1, rank + 2))
        patches = np.flip(patches, [rank + 1 + dim for dim in np.flatnonzero(reversal)])
        results.append(np.tensordot(patches, kernel, rank + 1) + np.float32(0))

    layouts, tensors = [], []
    spatial = list(map(str, range(rank)))
    for value, labels in zip(
        (x, w, np.concatenate(results, -1)),
        (["b", *spatial, "f"], [*spatial, "i", "o"], ["b", *spatial, "f"]),
        strict=True,
    ):
        order = rng.permutation(rank + 2)
        layouts.append(f"[{', '.join(labels[dim] for dim in order)}]")
        tensors.append(value.transpose(order).copy())
    attributes = f"""{{
        dimension_numbers = #stablehlo.conv<{layouts[0]}x{layouts[1]}->{layouts[2]}>,
        window_strides = {array(strides)}, {padding(pairs)}, lhs_dilation = {array(spread)},
        rhs_dilation = {array(gaps)}, window_reversal = {array(reversal, "i1")},
        feature_group_count = {feature_groups}, batch_group_count = {batch_groups}}}"""
    return case("convolution", tensors[:2], tensors[2], attributes)


def reduce(rng, index):
    op, function = [("add", np.add), ("minimum", np.minimum), ("xor", np.bitwise_xor)][index % 3]
    x, init = values(rng, some(rng, index > 1, 4, 3)), values(rng, ())
    dims = subset(rng, range(3), rng.integers(4))
    expected = function.reduce(x, tuple(dims), np.int32, initial=init)
    return case(
        "reduce", [x, init], expected, f"({region(op, index)}){{dimensions = {array(dims)}}}"
    )


def reduce_window(rng, index):
    op, function = [("add", np.add), ("maximum", np.maximum), ("xor", np.bitwise_xor)][index % 3]
    rank = int(rng.integers(1, 4))
    x, init = values(rng, some(rng, 3, 5, rank)), values(rng, ())
    sizes, strides, spread, gaps = (some(rng, 1, top, rank) for top in (3, 2, 2, 2))
    pairs = [some(rng, -1, 2, 2) for _ in range(rank)]
    patches = windows(padded(x, init, pairs, spread), sizes, strides, gaps)
    expected = function.reduce(patches, tuple(range(rank, 2 * rank)), np.int32, initial=init)
    attributes = f"""({region(op, index)}) {{window_dimensions = {array(sizes)}, {padding(pairs)},
        window_strides = {array(strides)}, base_dilations = {array(spread)},
        window_dilations = {array(gaps)}}}"""
    return case("reduce_window", [x, init], expected, attributes)


def select_and_scatter(rng, index):
    rank = index % 3 + 1
    x, init = values(rng, some(rng, 3, 5, rank)), values(rng, ())
    sizes, strides = some(rng, 2, 3, rank), some(rng, 1, 3, rank)
    pairs, ones = [some(rng, 0, 1, 2) for _ in range(rank)], [1] * rank
    places = windows(
        padded(np.arange(x.size).reshape(x.shape), -1, pairs, ones), sizes, strides, ones
    )
    source, expected = values(rng, places.shape[:rank]), np.full(x.shape, init)
    for at in np.ndindex(source.shape):
        inside = places[at][places[at] >= 0]
        expected.flat[inside[x.flat[inside].argmax()]] += source[at]
    attributes = f"""({region("compare GE,", index, "i1")}, {region("add", index)})
        {{window_dimensions = {array(sizes)}, window_strides = {array(strides)},
        {padding(pairs)}}}"""
    return case("select_and_scatter", [x, source, init], expected, attributes)


def sort(rng, index):
    x, dim = values(rng, some(rng, 1, 5, 3)), int(rng.integers(-3, 3))
    attributes = f"({region('compare GT,', index, 'i1')}) {{dimension = {dim}}}"
    return case("sort", [x], -np.sort(-x, dim), attributes)


def elementwise_map(rng, index):
    shape = some(rng, 1, 4, index % 3)
    x, y = values(rng, shape), values(rng, shape)
    attributes = f"({region('subtract', index)}) {{dimensions = {array(range(len(shape)))}}}"
    return case("map", [x, y], x - y, attributes)


def bitcast_convert(rng, index):
    types = [np.uint8, np.int16, np.float32, np.int64] if index < 14 else [np.complex64, complex]
    source, target = (np.dtype(types[i]) for i in subset(rng, range(len(types)), 2))
    ratio = max(source.itemsize, target.itemsize) // min(source.itemsize, target.itemsize)
    pieces, whole = (3, ratio), (3,)
    shape, result = (pieces, whole) if source.itemsize < target.itemsize else (whole, pieces)
    # These bytes never spell a NaN.
    x = rng.integers(0, 127, np.prod(shape) * source.itemsize, np.uint8).view(source)
    return case("bitcast_convert", [x.reshape(shape)], x.view(target).reshape(result), "")


def einsum(rng, index):
    size = dict(zip("abcde", some(rng, 2, 4, 5), strict=True))
    lhs, rhs = ("".join(rng.permutation(list(size))[: rng.integers(1, 4)]) for _ in range(2))
    result = "".join(rng.permutation(sorted({*lhs, *rhs}))[: rng.integers(4)])
    x, y = (values(rng, [size[letter] for letter in letters]) for letters in (lhs, rhs))
    config = f"{lhs},{rhs}->{result}"
    return case("einsum", [x, y], np.einsum(config, x, y), f'{{einsum_config = "{config}"}}')


@functools.cache
def suite(make):
    rng = np.random.default_rng(0)
    return Suite.of_ops(make(rng, index) for index in range(COUNT))


@pytest.mark.parametrize(
    "make",
    [
        gather,
        scatter,
        pad,
        convolution,
        reduce,
        reduce_window,
        select_and_scatter,
        sort,
        elementwise_map,
        bitcast_convert,
        einsum,
    ],
)
def test_general_form(make, target):
    suite(make).check(target)


def test_dimension_numbers_without_dimensions_equal_no_others(cli):
    """Many of them, since only those whose hashes meet are compared."""
    others = [f"#stablehlo.dot<lhs_batching_dimensions = [{i}]>" for i in range(2000)]
    listed = ", ".join(["#stablehlo.dot<>", *others])
    module = f"module attributes {{a.b = [{listed}]}} {{}}"
    assert listed in cli("-", tool="tenon-opt", input=module).stdout
