"""Runs ATen ops on fake tensors, and lists them as ops that the compiler has rules for."""

import functools
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch._subclasses import FakeTensor
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import (
    free_unbacked_symbols,
    statically_known_true,
    sym_eq,
)
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode
from torch.utils._pytree import tree_leaves, tree_map_only

from tenon._torch.arrays import ELEMENT_TYPES
from tenon._torch.symbols import Symbolic

aten = torch.ops.aten
# The types of the results tell these.
OPTIONS = ("dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking", "out_dtype")
# The type of the result does not tell what the operands of these are promoted to.
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge", "searchsorted", "bucketize")


class UnsupportedError(Exception):
    """Tenon cannot compile `node`, which is by default the one that is being recorded."""

    def __init__(self, cause: str, node: Node | None = None) -> None:
        super().__init__(cause)
        self.node = node


@dataclass(eq=False)
class Value:
    """A tensor of the program, with the sizes and type of `fake`."""

    fake: Tensor


@dataclass
class Op:
    name: str
    # By their names in the op's schema, with a `Value` for each tensor.
    arguments: dict[str, Any]
    # None for one that was not asked for.
    results: list[Value | None]
    node: Node | None


@functools.cache
def ops_with_rules() -> frozenset[str]:
    from tenon import _compiler

    return frozenset(_compiler.aten_ops())


def rule_name(op: Any) -> str:
    return str(op).removeprefix("aten.").removesuffix(".default")


class Recording(TorchDispatchMode):  # type: ignore[misc]
    """Attributes:
    node: The node of the graph that ops are being recorded for.
    constants: The real tensors that the ops have used.
    is_reached: In a branch of `torch.cond`, whether the call takes it.
    partial_inputs: Those whose memory holds more than the program is given.
    seed: What random ops draw from, each with a `stream` of its own.
    """

    def __init__(self, decompositions: Any, checks: Any) -> None:
        """`decompositions(op)` gives the ways to write an op, in which None stands for its rule.
        `checks` have, by an op's name, what checks the values of its operands.
        """
        super().__init__()
        self.is_reached: Tensor | None = None
        self.ops: list[Op] = []
        self.constants: dict[Value, Tensor] = {}
        self.partial_inputs: set[Node] = set()
        self.node: Node | None = None
        self.seed, self.stream = torch.empty((), dtype=torch.int64, device="cpu"), 0
        self._decompositions, self._checks = decompositions, checks
        self._in_progress: list[Any] = []
        # Each entry keeps its tensor alive, and so its id.
        self._values: dict[int, tuple[Tensor, Value]] = {}
        self._owners: dict[int, tuple[Tensor, Node | None]] = {}

    @staticmethod
    def current() -> "Recording":
        recording: Recording = _get_current_dispatch_mode()
        return recording

    def define(self, fake: Tensor, value: Value | None = None) -> Value:
        if fake.layout != torch.strided or fake.device.type != "cpu" or fake.is_nested:
            raise UnsupportedError("Tenon has only dense tensors on the CPU")
        if fake.dtype not in ELEMENT_TYPES:
            raise UnsupportedError(f"Tenon has no type for {fake.dtype}")
        value = value or Value(fake)
        self._values[id(fake)] = fake, value
        self._owners.setdefault(fake.untyped_storage()._cdata, (fake, self.node))
        return value

    def value_of(self, tensor: Tensor) -> Value:
        if id(tensor) not in self._values:
            if isinstance(tensor, FakeTensor):
                raise UnsupportedError("its decomposition makes a tensor by other means than an op")
            self.constants[self.define(tensor)] = tensor
        return self._values[id(tensor)][1]

    def owner_of(self, tensor: Tensor) -> tuple[Tensor, Node | None]:
        """The first tensor that had its memory, and the node that made that one."""
        return self._owners[tensor.untyped_storage()._cdata]

    def record(self, name: str, arguments: dict[str, Any], results: Any = ()) -> None:
        """Adds an op that has a rule. `results` are fake tensors, which now stand for its own."""
        arguments = {key: self._with_values(x) for key, x in arguments.items() if x is not None}
        values = [None if x is None else self.define(x) for x in _listed(results)]
        self.ops.append(Op(name, arguments, values, self.node))

    def _with_values(self, argument: Any) -> Any:
        if isinstance(argument, tuple | list):
            return [self._with_values(x) for x in argument]
        return self.value_of(argument) if isinstance(argument, Tensor) else argument

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Such as the question of a fake tensor's device.
        if op.namespace == "prim":
            return op(*args)
        return self.apply(op, args, kwargs or {})

    def apply(self, op: Any, args: Any, kwargs: Any) -> Any:
        """Gives fake tensors with the types and strides of eager PyTorch's results."""
        ways = self._decompositions(op)
        if not ways and op._can_decompose():
            with self:
                return op.decompose(*args, **kwargs)
        # A decomposition may rely on what a rule does with an index that is out of range.
        if op.namespace == "aten" and op._opname in self._checks and not self._in_progress:
            self._decompose_with(op, self._checks[op._opname], args, kwargs)
        if op._schema.is_mutable:
            return self._update_temporary(op, args, kwargs)
        eager = op(*args, **kwargs)
        if op._schema.returns and not any(isinstance(x, Tensor) for x in _listed(eager)):
            if isinstance(eager, Symbolic) and free_unbacked_symbols(eager):
                raise UnsupportedError("it needs the value of a tensor as a Python number")
            return eager
        if free_unbacked_symbols([x for x in _listed(eager) if x is not None]):
            raise UnsupportedError("the shape of its result depends on values")

        for way in ways:
            if way is None:
                self.record(rule_name(op), _named_arguments(op, args, kwargs), eager)
                return eager
            # A decomposition may use its own op, which is then written the next way.
            if (op, way) not in self._in_progress and self._decompose(op, way, args, kwargs, eager):
                return eager
        is_inner = self._in_progress and self._in_progress[0][0] is not op
        needed = f" for {op}, which it needs" if is_inner else ""
        raise UnsupportedError(f"Tenon has no rule{needed or ' for it'}")

    def _update_temporary(self, op: Any, args: Any, kwargs: Any) -> Tensor:
        """PyTorch's own decompositions work in place on tensors that only they have."""
        target = args[0]
        packet = getattr(torch.ops.aten, op._opname.removesuffix("_"), None)
        functional = getattr(packet, op._overloadname, op)
        if functional._schema.is_mutable or not self._is_temporary(target):
            raise UnsupportedError(f"{op} writes to an operand")
        self._adopt(target, self.apply(functional, args, kwargs))
        return target

    def _is_temporary(self, tensor: Tensor) -> bool:
        """Whether the current node has made it, and no view of it."""
        memory = tensor.untyped_storage()._cdata
        sharing = sum(x.untyped_storage()._cdata == memory for x, _ in self._values.values())
        is_own = isinstance(tensor, FakeTensor) and sharing == 1
        return is_own and self.owner_of(tensor)[1] is self.node

    def _decompose_with(self, op: Any, way: Any, args: Any, kwargs: Any) -> Any:
        self._in_progress.append((op, way))
        try:
            with self:
                return way(*args, **kwargs)
        finally:
            self._in_progress.pop()

    def _decompose(self, op: Any, way: Any, args: Any, kwargs: Any, eager: Any) -> bool:
        results = self._decompose_with(op, way, args, kwargs)
        if results is NotImplemented:
            return False
        for promised, result in zip(_listed(eager), _listed(results), strict=True):
            if promised is not None:
                self._adopt(promised, result)
        return True

    def _adopt(self, promised: Tensor, result: Tensor | None) -> None:
        """Makes `promised` stand for `result`, which may have a wider type."""
        if result is None or statically_known_true(promised.numel() == 0):
            self.record("empty.memory_format", {}, promised)
        elif result.dtype == promised.dtype and _have_one_shape(result, promised):
            self.define(promised, self.value_of(result))
        else:
            self.record("_to_copy", {"self": result}, promised)


def _listed(results: Any) -> list[Any]:
    return [] if results is None else tree_leaves(results)


def _have_one_shape(first: Tensor, second: Tensor) -> bool:
    return bool(statically_known_true(sym_eq(first.shape, second.shape)))


def _named_arguments(op: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    schema = op._schema.arguments
    named = {argument.name: argument.default_value for argument in schema}
    named |= zip([argument.name for argument in schema], args, strict=False)
    named |= kwargs
    for argument in schema:
        if "int" in str(argument.type):
            named[argument.name] = tree_map_only(torch.SymInt, Size, named[argument.name])
    if op._opname in COMPARISONS:
        named["aten.common_type"] = torch.result_type(*args[:2])
    return {name: value for name, value in named.items() if name not in OPTIONS}


@dataclass
class Size:
    """Marks an integer that a rule needs as a formula, and not only as a value."""

    number: Any
