"""Runs an ATen graph as programs, with PyTorch running the ops between them that Tenon cannot."""

import os
import threading
import warnings
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.utils._pytree import tree_map_only

from tenon._memo import MOST_KEPT, Memo
from tenon._runtime import Error
from tenon._torch.arrays import require_cpu_memory
from tenon._torch.changes import Watch
from tenon._torch.formulas import NotSymbolicError
from tenon._torch.nodes import op_of, place_of
from tenon._torch.outline import Outline, is_read, value_of
from tenon._torch.plan import Plan
from tenon._torch.recording import UnsupportedError
from tenon._torch.segment import Limits, Segment, describe
from tenon._torch.symbols import Source, formula_of

# PyTorch's tracing has global state. A child of fork lacks the thread that holds the lock.
_compiling = threading.RLock()
os.register_at_fork(after_in_child=_compiling._at_fork_reinit)  # type: ignore[attr-defined]


class Fallback:
    """Tells the user, once for each line of the model, of what PyTorch runs."""

    def __init__(self, is_allowed: bool, told: set[str]) -> None:
        self.is_allowed, self._told = is_allowed, told

    def report(self, place: str, what: str, cause: str) -> None:
        if not self.is_allowed:
            raise Error(f"{place}cannot compile {what}: {cause}")
        if place + what not in self._told:
            self._told.add(place + what)
            message = f"{place}PyTorch runs {what} itself, between two of Tenon's programs: {cause}"
            warnings.warn(message, stacklevel=1)


class CompiledGraph:
    """Dynamo gives all models of one class the same graph, so each set of frozen weights has its
    own programs.
    """

    def __init__(
        self,
        outline: Outline,
        frozen: Sequence[int],
        options: Mapping[str, Any],
        fallback: Fallback,
    ) -> None:
        self._boxed_call = True  # AOTAutograd then passes the arguments as one list.
        self._outline, self._options, self._fallback = outline, options, fallback
        self._limits = Limits()
        self._frozen = [
            at for at in frozen if isinstance(outline.inputs[at].meta.get("val"), torch.Tensor)
        ]
        for node in [outline.inputs[at] for at in self._frozen]:
            self._limits.fixed.update(
                formula_of(Source(node, dim)) for dim in range(node.meta["val"].ndim)
            )
        self._models: Memo[tuple[int, ...], tuple[Watch, Programs]] = Memo()

    def __call__(self, arguments: list[Any]) -> list[Any]:
        if not self._models:
            tree_map_only(torch.Tensor, require_cpu_memory, arguments)
        programs = self._programs_for([arguments[at] for at in self._frozen])
        outline = self._outline
        values = dict(zip(outline.inputs, arguments, strict=True))
        values.update(outline.constants)
        at = 0
        while at <= len(outline.steps):
            if at > 0:
                values = outline.without_dead(values, at)
            plan = programs.plan(at, values)
            if plan:
                plan(values)
                at = plan.end
            else:
                self._run_in_pytorch(outline.steps[at], values)
                at += 1
        return outline.outputs(values)

    def _programs_for(self, weights: list[torch.Tensor]) -> "Programs":
        key = tuple(map(torch.Tensor.const_data_ptr, weights))
        watch, programs = self._models.get(key) or (None, None)
        if watch and programs and (not weights or watch.is_unchanged(weights)):
            return programs
        with _compiling:
            latest = self._models.get(key)
            if latest and latest[1] is not programs:
                return latest[1]
            frozen = {
                self._outline.inputs[at] for at in self._frozen
            } | self._outline.constants.keys()
            programs = Programs(self._outline, frozen, self._limits, self._options)
            self._models.put(key, (Watch(weights, lambda _: self._models.discard(key)), programs))
            return programs

    def _run_in_pytorch(self, node: Node, values: dict[Node, Any]) -> None:
        op, cause = op_of(node), self._limits.refused.get(node)
        # If eager PyTorch rejects one of its own ops, that is the error to give.
        is_pytorchs = getattr(op, "namespace", None) == "aten"
        if cause and not is_pytorchs:
            self._fallback.report(place_of(node), str(op), cause)
        try:
            value_of(node, values)
        except Exception as error:
            # The cause may have been this call's sizes.
            self._limits.refused.pop(node, None)
            if len(error.args) == 1 and isinstance(error.args[0], str):
                error.args = (place_of(node) + error.args[0],)
            raise
        if cause and is_pytorchs:
            self._fallback.report(place_of(node), str(op), cause)


class Programs:
    """Those of one graph and one set of frozen weights, made as calls need them."""

    def __init__(
        self, outline: Outline, frozen: Collection[Node], limits: Limits, options: Mapping[str, Any]
    ) -> None:
        self._outline, self._frozen, self._limits, self._options = outline, frozen, limits, options
        self._starts: dict[int, _Start] = {}

    def plan(self, at: int, values: dict[Node, Any]) -> Plan | None:
        """For the program that begins at this step, or None if PyTorch has to run the step."""
        start = self._starts.get(at)
        if start is None:
            needed = [x for x in values if x not in self._frozen and self._outline.is_needed(x, at)]
            start = self._starts.setdefault(at, _Start(needed))
        if self._is_pytorchs(at, values):
            return None
        given = list(map(values.__getitem__, start.needed))
        key = tuple(map(describe, given))
        if self._outline.sees_offsets:
            key += tuple(x.storage_offset() for x in given if isinstance(x, torch.Tensor))
        if plan := start.plans.get(key):
            return plan
        with _compiling:
            plan = (
                start.plans.get(key)
                or self._find(start, values)
                or self._compile(start, at, values)
            )
            if plan:
                start.plans.put(key, plan)
            return plan

    def _is_pytorchs(self, at: int, values: dict[Node, Any]) -> bool:
        if at == len(self._outline.steps):
            return False
        node = self._outline.steps[at]
        return (
            node in self._limits.refused or is_read(node) or self._outline.picks_from(node, values)
        )

    def _find(self, start: "_Start", values: dict[Node, Any]) -> Plan | None:
        return next(
            filter(None, (segment.plan(values) for segment in reversed(start.segments))), None
        )

    def _compile(self, start: "_Start", at: int, values: dict[Node, Any]) -> Plan | None:
        """Each failure adds to the limits, of which there are only so many."""
        while not self._is_pytorchs(at, values):
            try:
                segment = Segment(
                    self._outline, at, values, self._frozen, self._limits, self._options
                )
            except (UnsupportedError, NotSymbolicError):
                continue
            if plan := segment.plan(values):
                start.segments.append(segment)
                return plan
            if segment.origins <= self._limits.fixed:
                raise Error("internal error: a program refuses the sizes that it was compiled for")
            self._limits.fixed |= segment.origins
        return None


class _Start:
    """The programs that begin at one step, and their plans for the latest sizes."""

    def __init__(self, needed: list[Node]) -> None:
        self.needed = needed
        self.segments: deque[Segment] = deque(maxlen=MOST_KEPT)
        self.plans: Memo[tuple[Any, ...], Plan] = Memo()
