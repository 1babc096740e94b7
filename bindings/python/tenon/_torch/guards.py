"""What `torch.export` has assumed of the inputs' sizes, beyond their ranges.

It keeps each such guard as Python's text, like `L['x'].size()[0] % 2 == 0`, and the graph does not
check it. The text may come from a file, so it is interpreted here and never run.
"""

import ast
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import sym_and, sym_or

from tenon._runtime import Error


def _power(base: Any, exponent: Any) -> Any:
    if abs(exponent) > 64:
        raise Error(f"the model raises a size to the power {exponent}")
    return base**exponent


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.Not: torch.sym_not,
    ast.And: sym_and,
    ast.Or: sym_or,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
SYMBOLIC_FUNCTIONS = "min", "max", "not", "int", "float", "ite"
# What a file may apply to sizes.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"math.{name}": getattr(math, name) for name in ("trunc", "floor", "ceil")},
    **{f"torch.sym_{name}": getattr(torch, f"sym_{name}") for name in SYMBOLIC_FUNCTIONS},
    **{name: getattr(torch, f"sym_{name}") for name in ("min", "max", "int", "float")},
    **dict.fromkeys(["math.sqrt", "torch._sym_sqrt"], torch._sym_sqrt),
    **dict.fromkeys(["math.pow", "_operator.pow"], _power),
    "abs": abs,
}


def assume(guards: Iterable[str], inputs: Mapping[str, Any]) -> None:
    """Makes them guards of the trace that `inputs`, by their `input_names`, belong to."""
    for guard in guards:
        # A program's inputs have no strides.
        if ".stride()" in guard or ".storage_offset()" in guard:
            continue
        if not _evaluate(ast.parse(guard, mode="eval").body, inputs):
            raise Error(f"the model's example inputs do not meet its own condition {guard!r:.200}")


def input_names(
    parameters: Iterable[tuple[str, int | None]], placeholders: Iterable[str]
) -> list[str]:
    """`parameters` are those of `forward`, each with the number of inputs that it holds, or with
    None if it is one. The graph's `placeholders` are named after them, but in lower case.
    """
    owners = [
        (name, count) for name, count in parameters for _ in range(1 if count is None else count)
    ]
    return [
        name if count is None else name + placeholder[len(name) :]
        for (name, count), placeholder in zip(owners, placeholders, strict=True)
    ]


def _evaluate(formula: ast.expr, inputs: Mapping[str, Any]) -> Any:
    def values(*parts: ast.expr) -> list[Any]:
        return [_evaluate(part, inputs) for part in parts]

    match formula:
        case ast.Constant(int() | float() as number):
            return number
        case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
            return OPERATORS[type(op)](*values(operand))
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            return OPERATORS[type(op)](*values(left, right))
        case ast.BoolOp(op, operands):
            return OPERATORS[type(op)](*values(*operands))
        case ast.Compare(first, ops, others) if all(type(op) in OPERATORS for op in ops):
            pairs = zip(ops, itertools.pairwise(values(first, *others)), strict=True)
            return OPERATORS[ast.And](*(OPERATORS[type(op)](*pair) for op, pair in pairs))
        case ast.Call(function, operands) if ast.unparse(function) in FUNCTIONS:
            return FUNCTIONS[ast.unparse(function)](*values(*operands))
        case ast.Subscript(ast.Call(ast.Attribute(path, "size")), ast.Constant(int(dim))):
            return _input_at(path, inputs).shape[dim]
    return _input_at(formula, inputs)


def _input_at(path: ast.expr, inputs: Mapping[str, Any]) -> Any:
    """PyTorch calls `L['x']['k'][0]` x_k_0, and `L['kwargs']['mask']` mask."""
    text = ast.unparse(path)
    if position := re.fullmatch(r"L\['flat_args'\]\[(\d+)\]", text):
        return list(inputs.values())[int(position[1])]
    by_words = {_words(name): value for name, value in inputs.items()}
    for keys in text.partition("[")[2], text.partition("]")[2]:
        if text.startswith("L[") and _words(keys) in by_words:
            return by_words[_words(keys)]
    raise Error(f"the model was exported under a condition that Tenon cannot check: {text!r:.200}")


def _words(text: str) -> tuple[str, ...]:
    """Only the parameter's name has kept its case."""
    words = re.findall(r"[^\W_]+", text)
    return *words[:1], *map(str.lower, words[1:])
