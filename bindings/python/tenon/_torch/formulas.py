"""Writes the formulas of symbolic numbers as ops.

A size is a formula that the compiler reasons about, in the dimensions of the program's inputs.
Any other number is a tensor of rank 0, and may be a float or be negative.
"""

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import sympy
import torch
from torch.utils._sympy import functions

# By the name of the function in PyTorch's formulas.
SIZE_OPS = {
    "Add": "add",
    "Mul": "mul",
    "FloorDiv": "floordiv",
    "CleanDiv": "floordiv",
    "Mod": "mod",
    "PythonMod": "mod",
    "Min": "min",
    "Max": "max",
}
NUMBER_OPS = {
    "Add": "add.Tensor",
    "Mul": "mul.Tensor",
    "FloorDiv": "floor_divide",
    "CleanDiv": "floor_divide",
    "Mod": "remainder.Tensor",
    "PythonMod": "remainder.Tensor",
    "Min": "minimum",
    "Max": "maximum",
    "IntTrueDiv": "div.Tensor",
    "FloatTrueDiv": "div.Tensor",
    "Equality": "eq.Tensor",
    "Unequality": "ne.Tensor",
    "StrictLessThan": "lt.Tensor",
    "LessThan": "le.Tensor",
    "StrictGreaterThan": "gt.Tensor",
    "GreaterThan": "ge.Tensor",
    "And": "logical_and",
    "Or": "logical_or",
    "Not": "logical_not",
    "Abs": "abs",
    "ToFloat": "_to_copy",
    "TruncToInt": "trunc",
    "FloorToInt": "floor",
    "CeilToInt": "ceil",
    "RoundToInt": "round",
    **dict.fromkeys(("Pow", "PowByNatural", "FloatPow"), "pow.Tensor_Tensor"),
    **{f"OpaqueUnaryFn_{name}": name for name in ("sqrt", "exp", "log", "log2", "sin", "cos")},
}


class NotSymbolicError(Exception):
    """No program serves every value of these symbols, or else of all."""

    def __init__(self, cause: str, symbols: set[sympy.Symbol]) -> None:
        super().__init__(cause)
        self.symbols = symbols


class Operand(NamedTuple):
    name: str
    type: str
    kind: str = "tensor"


# Writes an op with these arguments and a result of rank 0, and gives that result.
Write = Callable[[str, dict[str, Any], torch.dtype], Operand]


class Formulas:
    """Attributes:
    dimensions: The formulas that a dimension of an input gives, with their operands.
    """

    def __init__(self, write: Write, add_input: Callable[[sympy.Symbol, bool], Operand]) -> None:
        """`add_input(symbol, is_size)` is for a symbol that no dimension gives."""
        self.dimensions: dict[sympy.Expr, Operand] = {}
        self._write, self._add_input = write, add_input
        self.size = functools.cache(self._size)
        self.number = functools.cache(self._number)

    def _size(self, formula: sympy.Expr) -> Any:
        if formula.is_Integer:
            return int(formula)
        if formula in self.dimensions:
            return self.dimensions[formula]
        if formula.is_Symbol and formula.is_integer:
            return self._add_input(formula, True)
        name, operands = _as_size_op(formula)
        return functools.reduce(functools.partial(self.size_op, name), map(self.size, operands))

    def size_op(self, name: str, lhs: Any, rhs: Any) -> Operand:
        return self._write(f"size.{name}", {"self": lhs, "other": rhs}, torch.int64)

    def _number(self, formula: sympy.Basic) -> Any:
        if not formula.free_symbols:
            return {torch.bool: bool, torch.int64: int}.get(type_of(formula), float)(formula)
        if formula in self.dimensions:
            return self.dimensions[formula]
        if formula.is_Symbol:
            return self._add_input(formula, False)
        name = NUMBER_OPS.get(type(formula).__name__)
        if name is None:
            raise NotSymbolicError(f"Tenon cannot compute {formula}", formula.free_symbols)
        first, *rest = map(self.number, formula.args)
        result = type_of(formula)
        if not rest:
            return self._write(name, {"self": first._replace(kind="tensor")}, result)
        are_whole = all(type_of(x) != torch.float64 for x in formula.args)
        options = {"alpha": 1, "aten.common_type": torch.int64 if are_whole else torch.float64}
        for other in rest:
            operands = {"self": first, "exponent" if name.startswith("pow") else "other": other}
            first = self._write(name, operands | options, result)
        return first


def type_of(formula: sympy.Basic) -> torch.dtype:
    if not isinstance(formula, sympy.Expr):
        return torch.bool
    return torch.int64 if formula.is_integer else torch.float64


def _as_size_op(formula: sympy.Expr) -> tuple[str, tuple[sympy.Expr, ...]]:
    function = type(formula).__name__
    if function in ("Pow", "PowByNatural") and formula.args[1].is_Integer and formula.args[1] > 0:
        return "mul", (formula.args[0],) * int(formula.args[1])
    if function in SIZE_OPS and all(operand.is_integer for operand in formula.args):
        return SIZE_OPS[function], formula.args
    if function in ("TruncToInt", "FloorToInt", "CeilToInt"):
        fraction = _as_fraction(formula.args[0])
        if fraction is None:
            raise NotSymbolicError(f"{formula} depends on how floats round", formula.free_symbols)
        numerator, denominator = sympy.fraction(sympy.together(fraction))
        if function == "TruncToInt" and not numerator.is_nonnegative:
            above, below = (
                functions.FloorDiv(functions.Max(x, 0), denominator)
                for x in (numerator, -numerator)
            )
            return "add", (above, -below)
        rounding = denominator - 1 if function == "CeilToInt" else 0
        return "floordiv", (numerator + rounding, denominator)
    raise NotSymbolicError(f"{formula} is no formula of whole numbers", formula.free_symbols)


def _as_fraction(formula: sympy.Expr) -> sympy.Expr | None:
    """Arithmetic in floats as that of fractions, if nothing is rounded but a last quotient."""
    is_quotient = isinstance(formula, functions.IntTrueDiv | functions.FloatTrueDiv)
    parts = formula.args if is_quotient else (formula, sympy.Integer(1))
    if not all(map(_is_exact, parts)):
        return None
    exact = {number: sympy.Rational(float(number)) for number in formula.atoms(sympy.Float)}
    exact |= {converted: converted.args[0] for converted in formula.atoms(functions.ToFloat)}
    return parts[0].xreplace(exact) / parts[1].xreplace(exact)


def _is_exact(formula: sympy.Expr) -> bool:
    """1.5 times a size is exact, and 0.6 times a size is rounded."""
    if formula.is_Float:
        return Fraction(float(formula)).denominator <= 1024
    if formula.is_integer or isinstance(formula, functions.ToFloat):
        return True
    return (formula.is_Add or formula.is_Mul) and all(map(_is_exact, formula.args))
