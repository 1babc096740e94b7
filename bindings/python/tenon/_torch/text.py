"""Writes recorded ops as MLIR text, in the form that compiler/frontends/aten/Rule.h describes."""

import math
import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import sympy
import torch

from tenon._torch.arrays import ELEMENT_TYPES
from tenon._torch.formulas import Formulas, Operand, type_of
from tenon._torch.nodes import line_of
from tenon._torch.recording import Op, Size, Value
from tenon._torch.symbols import Symbolic, Symbols, example_of


class NumberInput(NamedTuple):
    """An input for a number that no tensor's dimension gives.

    A size is the length of a tensor without elements. Another number is a tensor of rank 0.
    """

    formula: sympy.Expr
    is_size: bool


class Text:
    """A function that takes `inputs`, and after them its `numbers`."""

    def __init__(
        self,
        symbols: Symbols,
        ops: Sequence[Op],
        inputs: Mapping[Value, str],
        names: Mapping[sympy.Symbol, str],
        least_sizes: Mapping[sympy.Symbol, int] | None = None,
    ) -> None:
        """`inputs` have the text of their attributes, and `names` are what users call symbols.

        `least_sizes` replace the lower bounds of 2, which PyTorch gives a size that it traces.
        """
        self.numbers: list[NumberInput] = []
        self._symbols, self._least_sizes = symbols, least_sizes or {}
        self._arguments: list[str] = []
        self._lines: list[tuple[str, Op | None]] = []
        self._op: Op | None = None
        self._formulas = Formulas(self._write_number, self._add_number)
        self._operands = {x: self._add_input(type_text(x), more) for x, more in inputs.items()}
        self._bind_symbols(names)
        for self._op in ops:
            self._write_op(self._op)

    def finish(self, results: Sequence[Value]) -> str:
        operands = [self._operands[value] for value in results]
        types = ", ".join(operand.type for operand in operands)
        returned = f"{', '.join(operand.name for operand in operands)} : {types}" if results else ""
        head = f"func.func @main({', '.join(self._arguments)}) -> ({types}) {{"
        return "\n".join([head, *(line for line, _ in self._lines), f"  return {returned}", "}\n"])

    def op_at(self, line: int) -> Op | None:
        first = 2
        return self._lines[line - first][1] if 0 <= line - first < len(self._lines) else None

    def _add_input(self, tensor_type: str, attributes: str = "") -> Operand:
        name = f"%arg{len(self._arguments)}"
        self._arguments.append(f"{name}: {tensor_type}" + (attributes and f" {{{attributes}}}"))
        return Operand(name, tensor_type)

    def _add_number(self, symbol: sympy.Symbol, is_size: bool) -> Any:
        if not is_size:
            self.numbers.append(NumberInput(symbol, is_size))
            return self._add_input(_scalar_type(type_of(symbol)))._replace(kind="number")
        sign = -1 if self._symbols.example(symbol) < 0 else 1
        self.numbers.append(NumberInput(sign * symbol, is_size))
        length = self._dimension(self._add_input("tensor<?x0xi8>"), 0)
        size = length if sign == 1 else self._formulas.size_op("mul", length, sign)
        self._write_range(symbol, size, implied=-math.inf)
        return size

    def _dimension(self, tensor: Operand, dim: int, name: str | None = None) -> Operand:
        arguments = {"self": tensor, "dim": dim} | ({"name": name} if name else {})
        return self._write_number("sym_size.int", arguments, torch.int64)

    def _bind_symbols(self, names: Mapping[sympy.Symbol, str]) -> None:
        """The first dimension that has a symbol gives it, and the others are checked against it."""
        dimensions = self._formulas.dimensions
        others = []
        for value, tensor in self._operands.items():
            for dim, formula in _open_dimensions(value):
                if formula.is_Symbol and formula not in dimensions:
                    dimensions[formula] = self._dimension(tensor, dim, names.get(formula))
                    self._write_range(formula, dimensions[formula], implied=0)
                else:
                    others.append((self._dimension(tensor, dim), formula))
        if others:
            formulas = [self._formulas.size(formula) for _, formula in others]
            self._write("size.same", {"sizes": [size for size, _ in others], "formulas": formulas})

    def _write_range(self, symbol: sympy.Symbol, size: Operand, implied: float) -> None:
        """A lower bound that is `implied` needs no check."""
        bounds = self._symbols.env.var_to_range[symbol]
        limits = {"max": int(bounds.upper)} if bounds.upper.is_Integer else {}
        least = self._least_sizes.get(symbol, 2) if bounds.lower == 2 else bounds.lower
        if sympy.sympify(least).is_Integer and least > implied:
            limits["min"] = int(least)
        if limits:
            self._write("sym_constrain_range", {"size": size, **limits})

    def _write_op(self, op: Op) -> None:
        arguments = {name: self._with_operands(x) for name, x in op.arguments.items()}
        results = [value for value in op.results if value]
        if sizes := [formula for value in results for _, formula in _open_dimensions(value)]:
            arguments["aten.sizes"] = list(map(self._formulas.size, sizes))
        types = [type_text(value) if value else "tensor<0xf32>" for value in op.results]
        for value, operand in zip(op.results, self._write(op.name, arguments, types), strict=True):
            if value:
                self._operands[value] = operand

    def _with_operands(self, argument: Any) -> Any:
        if isinstance(argument, list):
            return [self._with_operands(x) for x in argument]
        if isinstance(argument, Size):
            return self._formulas.size(sympy.sympify(_formula(argument.number)))
        if isinstance(argument, Symbolic | sympy.Basic):
            return self._formulas.number(_formula(argument))
        return self._operands[argument] if isinstance(argument, Value) else argument

    def _write_number(self, name: str, arguments: dict[str, Any], dtype: torch.dtype) -> Operand:
        return self._write(name, arguments, [_scalar_type(dtype)])[0]._replace(kind="number")

    def _write(
        self, name: str, arguments: dict[str, Any], types: Sequence[str] = ()
    ) -> list[Operand]:
        operands: list[Operand] = []
        attributes = ", ".join(f"{key} = {_attribute(x, operands)}" for key, x in arguments.items())
        result = f"%{len(self._lines)}"
        line = f'"aten.{name}"({", ".join(operand.name for operand in operands)}) {{{attributes}}}'
        line += f" : ({', '.join(operand.type for operand in operands)}) -> ({', '.join(types)})"
        if types:
            line = f"{result}{f':{len(types)}' * (len(types) > 1)} = {line}"
        if place := self._op and self._op.node and line_of(self._op.node):
            line += f" loc({quoted(place[0])}:{place[1]}:0)"
        self._lines.append((f"  {line}", self._op))
        if len(types) == 1:
            return [Operand(result, types[0])]
        return [Operand(f"{result}#{index}", each) for index, each in enumerate(types)]


def needed_ops(ops: Sequence[Op], results: Iterable[Value]) -> tuple[list[Op], set[Value]]:
    """The ops that the results or a check need, and all the values that those use."""
    used, needed = set(results), []
    for op in reversed(ops):
        if not op.results or not used.isdisjoint(op.results):
            needed.append(op)
            used.update(x for x in _leaves(list(op.arguments.values())) if isinstance(x, Value))
    return needed[::-1], used


def symbols_of(op: Op) -> set[sympy.Symbol]:
    numbers: list[Any] = []
    for x in _leaves([*op.arguments.values(), *op.results]):
        numbers += (
            x.fake.shape if isinstance(x, Value) else [x.number if isinstance(x, Size) else x]
        )
    return {s for x in numbers if isinstance(x, Symbolic) for s in x.node.expr.free_symbols}


def _leaves(argument: Any) -> Iterator[Any]:
    if isinstance(argument, list):
        for element in argument:
            yield from _leaves(element)
    else:
        yield argument


def _formula(number: Any) -> Any:
    return number.node.expr if isinstance(number, Symbolic) else number


def is_open(size: Any) -> bool:
    """A guard may have made a constant of a symbol."""
    return isinstance(size, torch.SymInt) and not size.node.expr.is_Integer


def _open_dimensions(value: Value) -> list[tuple[int, sympy.Expr]]:
    return [(dim, size.node.expr) for dim, size in enumerate(value.fake.shape) if is_open(size)]


def type_text(value: Value) -> str:
    sizes = "".join("?x" if is_open(size) else f"{example_of(size)}x" for size in value.fake.shape)
    return f"tensor<{sizes}{ELEMENT_TYPES[value.fake.dtype]}>"


def _scalar_type(dtype: torch.dtype) -> str:
    return f"tensor<{ELEMENT_TYPES[dtype]}>"


def quoted(text: str) -> str:
    """MLIR's string, in which any character but a plain one is a byte in hexadecimal."""
    encoded = text.encode(errors="backslashreplace")
    return (
        '"' + re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%02X" % byte[0][0], encoded).decode() + '"'
    )


def _real(number: float) -> str:
    """MLIR reads a float only if it has a point, and has no word for an infinity or a NaN."""
    if math.isfinite(number):
        return repr(number) if "." in repr(number) else repr(number).replace("e", ".0e")
    return "0x" + struct.pack(">d", number).hex().upper()


def _attribute(argument: Any, operands: list[Operand]) -> str:
    """Adds to `operands` those that the attribute refers to."""
    match argument:
        case Operand():
            operands.append(argument)
            return f"#aten.{argument.kind}<{len(operands) - 1}>"
        case list():
            return f"[{', '.join(_attribute(x, operands) for x in argument)}]"
        case None:
            return "unit"
        case bool():
            return str(argument).lower()
        case int():
            return str(argument)
        case float():
            return _real(argument) + " : f64" * (not math.isfinite(argument))
        case complex():
            parts = f"{_real(argument.real)}, {_real(argument.imag)}"
            return f"dense<({parts})> : tensor<complex<f64>>"
        case torch.dtype():
            return ELEMENT_TYPES[argument]
    return quoted(argument)
