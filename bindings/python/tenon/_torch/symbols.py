"""The symbolic sizes of one trace, and what the trace has assumed of them.

Tenon decomposes a graph after Dynamo has written its guards, and a decomposition may branch on a
size. So a trace has symbols and guards of its own. They mirror Dynamo's, so that two sizes that
Dynamo knows to be equal are one symbol here too.
"""

import functools
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import sympy
import torch
from torch._dynamo.source import ConstantSource
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP, DimDynamic, ShapeEnv
from torch.utils._sympy.printers import PythonPrinter

Symbolic = torch.SymInt | torch.SymFloat | torch.SymBool


class Source(NamedTuple):
    """A dimension of a node's tensor, or else the node's number."""

    node: Node
    dim: int | None


class Symbols:
    """Attributes:
    sources: Where a call finds the value of each symbol.
    origins: Dynamo's formula for each symbol.
    """

    def __init__(self, numbers: Iterable[tuple[Source, Any]], fixed: Collection[Any]) -> None:
        """`numbers` are those of one call. Those of Dynamo's `fixed` symbols are constants."""
        self.env = ShapeEnv(duck_shape=False)
        self.sources: dict[sympy.Symbol, Source] = {}
        self.origins: dict[sympy.Symbol, sympy.Expr] = {}
        self._own: dict[sympy.Expr, sympy.Expr] = {}
        self._values: dict[sympy.Symbol, sympy.Expr] = {}

        changing = [(source, x) for source, x in numbers if formula_of(source) is not None]
        # Plain symbols first, so that other sizes are formulas in them. A program finds a tensor's
        # dimension by itself, and so those go before numbers.
        changing.sort(key=lambda pair: (not formula_of(pair[0]).is_Symbol, pair[0].dim is None))
        for source, value in changing:
            theirs = formula_of(source)
            if theirs not in self._own and not theirs.free_symbols <= self._own.keys():
                self._own[theirs] = self._declare(source, value, is_fixed=theirs in fixed)

    def _declare(self, source: Source, value: int | float, is_fixed: bool) -> sympy.Expr:
        if is_fixed or (isinstance(value, float) and not sympy.Float(value).is_finite):
            return sympy.sympify(value)
        theirs = _traced(source).node
        bounds = theirs.shape_env.bound_sympy(theirs.expr)
        is_size = source.dim is not None or (isinstance(value, int) and bounds.lower >= 2)
        create = self.env.create_symbol if is_size else self.env.create_unspecified_symbol
        symbol = create(value, ConstantSource(f"tenon{len(self._own)}"), DimDynamic.DYNAMIC)
        # A size of 0 or 1 is a constant to PyTorch.
        if not symbol.is_Symbol:
            return symbol
        if is_size and value in bounds:
            self.env.constrain_symbol_range(symbol, bounds.lower, bounds.upper)
        self.sources[symbol], self.origins[symbol] = source, theirs.expr
        self._values[symbol] = sympy.sympify(value)
        return symbol

    def mirror(self, source: Source, value: Any) -> Any:
        """What stands for `value` in the trace."""
        theirs = formula_of(source)
        own = None if theirs is None else theirs.xreplace(self._own)
        # An op that PyTorch ran may have given another size than it promised.
        if own is None or own.is_number or own.xreplace(self._values) != sympy.sympify(value):
            return value
        is_real = isinstance(value, float)
        create = self.env.create_symfloatnode if is_real else self.env.create_symintnode
        return create(own, hint=value)

    def example(self, symbol: sympy.Symbol) -> Any:
        return self._values[symbol]

    def guards(self) -> list[sympy.Basic]:
        return [guard.expr for guard in self.env.guards]

    def assumptions(self) -> list[sympy.Basic]:
        """The guards, and the ranges, which PyTorch relies on without a guard."""
        conditions = self.guards()
        for symbol in self.sources:
            bounds = self.env.var_to_range[symbol]
            limits = (sympy.Ge, bounds.lower), (sympy.Le, bounds.upper)
            conditions += [
                is_within(symbol, x, evaluate=False) for is_within, x in limits if x.is_Integer
            ]
        return conditions

    def evaluator(self, formulas: Any) -> Callable[..., Any]:
        """A function of the symbols' values, which gives `formulas` with numbers in their place."""
        spell = functools.cache(PythonPrinter().doprint)
        constants: list[Any] = []

        def code(x: Any) -> str:
            if isinstance(x, tuple | list):
                return f"({''.join(code(each) + ',' for each in x)})"
            if isinstance(x, Symbolic | sympy.Basic):
                return str(spell(x.node.expr if isinstance(x, Symbolic) else x))
            constants.append(x)
            return f"constants[{len(constants) - 1}]"

        # Walking the formulas would take longer than a small request. No model wrote this text.
        text = f"lambda {', '.join(map(str, self.sources))}: {code(formulas)}"
        function: Callable[..., Any] = eval(text, SYMPY_INTERP | {"constants": constants})
        return function


def _traced(source: Source) -> Any:
    value = source.node.meta.get("val")
    if source.dim is None:
        return value
    is_known = isinstance(value, torch.Tensor) and source.dim < value.ndim
    return value.shape[source.dim] if is_known else None


def formula_of(source: Source) -> Any:
    """As Dynamo has it, or None if it is a constant."""
    value = _traced(source)
    is_symbolic = isinstance(value, torch.SymInt | torch.SymFloat) and value.node.expr.free_symbols
    return value.node.expr if is_symbolic else None


def example_of(number: Any) -> Any:
    """Its value in the call that is being traced. Asking adds no guard."""
    return number.node.hint if isinstance(number, Symbolic) else number
