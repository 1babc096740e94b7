"""Random StableHLO with `?` dimensions. Each graph is drawn for several calls at once."""

import operator
from dataclasses import replace
from math import prod

import numpy as np

from graph import array, reachable
from stablehlo_graphs import StableHLO

CALLS = 3


def in_call(size, call):
    return size.each[call] if isinstance(size, Open) else size


def lift(function):
    def apply(*sizes):
        return Open([function(*(in_call(size, call) for size in sizes)) for call in range(CALLS)])

    return apply


class Open(int):
    """A size with a value for each call. It prints as `?`, and is ordered as its largest value."""

    def __new__(cls, each):
        size = super().__new__(cls, max(each))
        size.each = tuple(each)
        return size

    __add__ = __radd__ = lift(operator.add)
    __mul__ = __rmul__ = lift(operator.mul)
    __sub__, __floordiv__, __mod__ = map(lift, (operator.sub, operator.floordiv, operator.mod))
    at_least = lift(max)

    def __eq__(self, other):
        return isinstance(other, Open) and self.each == other.each

    def __ne__(self, other):
        return not self == other

    def __hash__(self):
        return hash(self.each)

    def __repr__(self):
        return "?"

    def __format__(self, spec):
        return "?"


def least(size):
    return min(size.each) if isinstance(size, Open) else size


def is_open(shape):
    return any(isinstance(size, Open) for size in shape)


def shape_in_call(shape, call):
    return tuple(in_call(size, call) for size in shape)


class UnsuitableError(Exception):
    """The op that was drawn is not valid in every call."""


class OpenStableHLO(StableHLO):
    """An argument with open sizes has a list of values, one for each call."""

    ranks = (1, 2, 2, 2, 3, 3, 3, 4, 4)

    def __init__(self, rng):
        super().__init__(rng)
        small = (0, 1, 1, *self.sizes)
        draws = [lambda: self.pick(small), super().size, super().size]
        self.symbols = [Open([draw() for draw in draws]) for _ in range(self.between(1, 3))]

    def size(self):
        return self.pick(self.symbols) if self.chance(0.5) else super().size()

    def shape(self, rank=None):
        while not is_open(shape := super().shape(rank)) or self.is_too_large(shape):
            pass
        return shape

    def is_too_large(self, shape):
        return prod(map(int, shape)) > 4 * self.most

    def step(self, add, x):
        try:
            return add(x)
        except UnsuitableError:
            return None

    def for_each_call(self, make, shape, *arguments):
        """An argument with the value that `make` gives at the sizes of each call."""
        if not is_open(shape):
            return make(shape, *arguments)
        if min(map(least, shape)) < 0 or self.is_too_large(shape):
            raise UnsuitableError
        nodes = [make(shape_in_call(shape, call), *arguments) for call in range(CALLS)]
        return replace(
            nodes[0], shape=tuple(shape), value=[node.value for node in nodes], is_weight=False
        )

    def argument(self, shape, element, value=None):
        return self.for_each_call(super().argument, shape, element, value)

    def summand(self, shape, element):
        return self.for_each_call(super().summand, shape, element)

    def indices(self, shape, limit):
        return self.for_each_call(super().indices, shape, int(limit))

    def constant(self, value, shape, element):
        if not is_open(shape):
            return super().constant(value, shape, element)
        scalar = super().constant(value, (), element)
        return self.op(
            "broadcast_in_dim", [scalar], shape, element, "broadcast_dimensions = array<i64>"
        )

    def size_of(self, size, near):
        """An i32 that the graph computes. An open size is that of some node's dimension."""
        if not isinstance(size, Open):
            return self.constant(size, (), "i32")
        for node in reachable([*near, *self.nodes]):
            if size in node.shape:
                dimension = f"dimension = {node.shape.index(size)}"
                return self.op("get_dimension_size", [node], (), "i32", dimension)
        raise UnsuitableError

    def listed(self, scalars):
        parts = [self.op("reshape", [scalar], (1,), "i32") for scalar in scalars]
        return self.op("concatenate", parts, (len(parts),), "i32", "dimension = 0")

    def op(self, name, operands, shape, element, attributes="", regions="", ulps=0):
        if "?" in attributes or min(map(least, shape), default=0) < 0:
            raise UnsuitableError
        if name in ("broadcast_in_dim", "iota") and is_open(shape):
            sizes = self.listed([self.size_of(size, operands) for size in shape])
            name, operands = f"dynamic_{name}", [*operands, sizes]
        return super().op(name, operands, shape, element, attributes, regions, ulps)

    def add_reshape(self, x):
        """Deals the dimensions, and the factors of the fixed ones, out to new dimensions."""
        rank = self.between(1, 4)
        fixed = [size for size in x.shape if not isinstance(size, Open)]
        shape = list(self.reshaped(fixed, rank))
        scalars = [self.size_of(size, []) for size in shape]
        for source, size in enumerate(x.shape):
            if isinstance(size, Open):
                dim = self.between(0, rank - 1)
                shape[dim] = size * shape[dim]
                factor = self.op("get_dimension_size", [x], (), "i32", f"dimension = {source}")
                scalars[dim] = self.like("multiply", scalars[dim], factor)
        return self.op("dynamic_reshape", [x, self.listed(scalars)], shape, x.element)

    def add_slice(self, x):
        """As Python's `x[start:-cut:stride]`, which takes no more than there is."""
        if x.rank == 0:
            return None
        lists, shape = [], []
        for size in x.shape:
            start, cut, stride = self.pick([0, 0, 1, 3]), self.pick([0, 0, 1]), self.pick([1, 1, 2])
            ends = self.like("subtract", self.size_of(size, [x]), self.size_of(cut, []))
            limit = self.like("maximum", ends, self.size_of(0, []))
            begin = self.like("minimum", limit, self.size_of(start, []))
            lists.append((begin, limit, self.size_of(stride, [])))
            length = lift(lambda n, a, b, c: len(range(a, n - b, c)))(size, start, cut, stride)
            shape.append(length if isinstance(size, Open) else int(length))
        operands = [x, *map(self.listed, zip(*lists, strict=True))]
        return self.op("real_dynamic_slice", operands, shape, x.element)

    def add_dynamic_slice(self, x):
        shape = [self.pick([size, self.between(0, least(size))]) for size in x.shape]
        starts = [self.indices((), size) for size in x.shape]
        if is_open(shape) or self.chance(0.5):
            update = self.partner(tuple(shape), x.element)
            return self.like("dynamic_update_slice", x, update, *starts)
        sizes = f"slice_sizes = {array(shape)}"
        return self.op("dynamic_slice", [x, *starts], shape, x.element, sizes)

    def gather(self, x, rows, shape, numbers, sizes):
        if min(map(least, x.shape)) == 0:
            return None
        listed = self.listed([self.size_of(size, [x]) for size in sizes])
        return self.op("dynamic_gather", [x, rows, listed], shape, x.element, numbers)

    def add_convolution(self, x):
        # With no pixels, what dilation makes of the input is not what the generator computes.
        return super().add_convolution(x) if min(map(least, x.shape), default=0) > 0 else None

    def add_scale_by_size(self, x):
        """A size as data, as in the divisor of a mean."""
        if not is_open(x.shape) or x.element == "i1":
            return None
        count = self.op("convert", [self.size_of(self.pick(x.shape), [x])], (), x.element)
        spread = self.op(
            "broadcast_in_dim", [count], x.shape, x.element, "broadcast_dimensions = array<i64>"
        )
        return self.like("multiply", x, spread)

    def add_attention(self, x):
        """Two products around a row's reduction, which fuse in parts of any number of rows."""
        if x.rank != 3 or x.element not in ("f32", "i32"):
            return None
        batch, rows, depth = x.shape
        keys = self.size()

        def product(lhs, rhs, contracted, shape):
            numbers = "lhs_batching_dimensions = [0], rhs_batching_dimensions = [0], "
            numbers += (
                f"lhs_contracting_dimensions = [2], rhs_contracting_dimensions = [{contracted}]"
            )
            text = f"dot_dimension_numbers = #stablehlo.dot<{numbers}>"
            return self.op("dot_general", [self.tame(lhs), rhs], shape, x.element, text)

        if self.is_too_large((batch, rows, keys)):
            return None
        values = self.summand((batch, keys, depth), x.element)
        scores = product(x, values, 2, (batch, rows, keys))
        return product(self.add_normalize(scores), values, 1, x.shape)


def values_in_call(arguments, call):
    return [np.array(x.value[call] if is_open(x.shape) else x.value) for x in arguments]
