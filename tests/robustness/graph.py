"""A graph of ops that prints as MLIR, and the random choices that both dialects share."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from elements import CLASS, TYPES, random_values, special_values


def type_text(shape, element):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def kind(element):
    return CLASS[TYPES[element]]


def at_least(size, bound):
    """Also for the sizes of open_graphs.py."""
    return size.at_least(bound) if hasattr(size, "at_least") else max(size, bound)


def array(values, width=64):
    numbers = ", ".join(map(str, values))
    return f"array<i{width}: {numbers}>" if numbers else f"array<i{width}>"


@dataclass(frozen=True, eq=False)
class Node:
    shape: tuple
    element: str
    # An op. In its text `$` is its name, and `$0`, `$1`... are those of its operands.
    text: str = ""
    operands: tuple = ()
    # Or an argument, which the kernels may get as a weight.
    value: np.ndarray | None = None
    is_weight: bool = False
    ulps: int = 0  # Between two correct results. Nothing may use an inexact one.

    @property
    def type(self):
        return self.element if self.element[0] == "!" else type_text(self.shape, self.element)

    @property
    def rank(self):
        return len(self.shape)


def reachable(results):
    order = {}

    def visit(node):
        if node not in order:
            for operand in node.operands:
                visit(operand)
            order[node] = None

    for result in results:
        visit(result)
    return list(order)


def arguments_of(results):
    return [node for node in reachable(results) if node.value is not None]


def to_mlir(results):
    arguments = arguments_of(results)
    names = {node: f"%arg{i}" for i, node in enumerate(arguments)}
    lines = []
    for node in reachable(results):
        if node not in names:
            text = node.text
            for i, operand in reversed(list(enumerate(node.operands))):
                text = text.replace(f"${i}", names[operand])
            names[node] = f"%v{len(lines)}"
            lines.append("  " + text.replace("$", names[node]))
    types = ", ".join(node.type for node in results)
    head = ", ".join(f"{names[node]}: {node.type}" for node in arguments)
    end = f"  return {', '.join(names[node] for node in results)} : {types}"
    return "\n".join([f"func.func @main({head}) -> ({types}) {{", *lines, end, "}"])


def substitute(results, old, new):
    copies = {old: new}
    for node in reachable(results):
        if node not in copies:
            copies[node] = replace(node, operands=tuple(copies[x] for x in node.operands))
    return [copies[node] for node in results]


class Generator:
    """A subclass lists `elements`, and has a method `add_<name>(x)` for each kind of op. That gives
    a node, or None if the op does not suit `x`."""

    dialect, elements, ranks, sizes = "", (), (), ()

    def __init__(self, rng):
        self.rng, self.nodes = rng, []
        # Only large tensors are cut into tasks.
        self.most = 150_000 if rng.random() < 0.12 else 3000

    @np.errstate(all="ignore")
    def graph(self):
        steps = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        steps += [self.add_unary, self.add_binary] * 4
        count = self.between(2, 14)
        self.nodes.append(self.argument(self.shape(), self.pick(self.elements)))
        while len(self.nodes) <= count:
            exact = [node for node in self.nodes if not node.ulps]
            add = self.pick(steps)
            node = self.step(add, self.pick(exact[-2:] if self.chance(0.7) else exact))
            if node is not None and node.rank <= 6 and prod(node.shape) <= 2 * self.most:
                self.nodes.append(node)
        used = {operand for node in reachable(self.nodes) for operand in node.operands}
        return [node for node in self.nodes if node not in used or self.chance(0.1)]

    def step(self, add, x):
        return add(x)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def chance(self, share):
        return self.rng.random() < share

    def size(self):
        return (
            self.between(30, 300)
            if self.most > 3000 and self.chance(0.6)
            else self.pick(self.sizes)
        )

    def shape(self, rank=None):
        rank = self.pick(self.ranks) if rank is None else rank
        while prod(shape := tuple(self.size() for _ in range(rank))) > self.most:
            pass
        return shape

    def reshaped(self, shape, rank):
        """Another shape of as many elements."""
        sizes, rest = [1] * rank, prod(shape)
        for factor in range(2, 320):
            while rest > 1 and rest % factor == 0:
                sizes[self.between(0, rank - 1)] *= factor
                rest //= factor
        sizes[self.between(0, rank - 1)] *= rest
        return tuple(sizes)

    def values(self, shape, element):
        dtype = TYPES[element]
        values = random_values(self.rng, dtype, shape)
        if kind(element) != "f" and self.chance(0.5):
            values = np.asarray(self.rng.integers(-3, 9, shape)).astype(dtype)
        is_special = self.rng.random(shape) < self.pick([0, 0.02, 0.4])
        return np.where(is_special, self.rng.choice(special_values(dtype), shape), values)

    def argument(self, shape, element, value=None):
        value = self.values(shape, element) if value is None else value
        value = np.asarray(value).astype(TYPES[element])
        return Node(tuple(shape), element, value=value, is_weight=self.chance(0.4))

    def partner(self, shape, element):
        """An earlier node if there is one, or a constant or argument."""
        fitting = [n for n in self.nodes if (n.shape, n.element, n.ulps) == (shape, element, 0)]
        if fitting and self.chance(0.6):
            return self.pick(fitting)
        if self.chance(0.4):
            return self.constant(self.rng.choice(special_values(TYPES[element])), shape, element)
        return self.argument(shape, element)

    def summand(self, shape, element):
        """Whole numbers, whose sums are exact in any order, and perhaps what is not finite."""
        if kind(element) != "f":
            return self.argument(shape, element)
        values = np.array(self.rng.integers(-3, 4, shape), float)
        if self.chance(0.15):
            values[self.rng.random(shape) < 0.02] = self.pick([np.inf, -np.inf, np.nan])
        return self.argument(shape, element, values)

    def op(self, name, operands, shape, element, attributes="", regions="", ulps=0):
        name = name if "." in name else f"{self.dialect}.{name}"
        node = Node(tuple(shape), element, operands=tuple(operands), ulps=ulps)
        names = ", ".join(f"${i}" for i in range(len(operands)))
        types = ", ".join(operand.type for operand in operands)
        text = f'$ = "{name}"({names}) {regions} {{{attributes}}} : ({types}) -> {node.type}'
        return replace(node, text=text)

    def like(self, name, x, *others, **options):
        return self.op(name, [x, *others], x.shape, x.element, **options)
