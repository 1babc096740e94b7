"""What `tenon.compile` gives for a model with `?` dimensions."""

from collections.abc import Callable, Hashable, Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tenon._kept import ChangedModelError
from tenon._memo import Memo
from tenon._runtime import Error, Input, Program, Result

Shapes = dict[str, Sequence[int]]
Values = dict[str, ArrayLike]


class DynamicProgram:
    """A model with `?` dimensions. One program serves every size, unless `reason` says why not.

    It is then compiled once for each set of shapes that it is given.
    """

    def __init__(
        self,
        inputs: list[tuple[str, str]],
        general: Program | None,
        build: "Callable[[Shapes], Program | DynamicProgram] | None" = None,
        reason: str = "",
    ) -> None:
        """`build` compiles for the shapes that `general` does not take, if the model has any."""
        self.reason = reason
        self._labels = [label for label, _ in inputs]
        self._aliases = {name: label for label, name in inputs if name}
        self._general = general
        self._build = build
        self._programs: Memo[Hashable, Program | DynamicProgram] = Memo()
        self._earliest = [general] if general else []

    @property
    def _may_compile(self) -> bool:
        return self._build is not None or self._general is None

    def _by_label(self, inputs: Sequence[ArrayLike], named: Values) -> Values:
        values = dict(zip(self._labels, inputs, strict=False))
        values.update((self._aliases.get(name, name), value) for name, value in named.items())
        if len(inputs) + len(named) != len(self._labels) or values.keys() != set(self._labels):
            given = f"{len(inputs)} by position" + (f" and {', '.join(named)}" if named else "")
            raise Error(f"expected the inputs {', '.join(self._labels)}, given {given}")
        return values

    def specialize(self, /, *inputs: ArrayLike, **named: ArrayLike) -> Program:
        """The program for the shapes of these inputs, and no others."""
        values = self._by_label(inputs, named)
        program = self._choose(values)
        return program if isinstance(program, Program) else program.specialize(**values)

    def _choose(self, values: Values) -> "Program | DynamicProgram":
        shapes = tuple(np.shape(values[label]) for label in self._labels)
        return self._programs.get(shapes) or self._programs.build_once(
            shapes, lambda: self._for_shapes(shapes)
        )

    def _for_shapes(self, shapes: tuple[tuple[int, ...], ...]) -> "Program | DynamicProgram":
        if not self._general:
            return self._compile(shapes)
        try:
            return self._general._for_shapes(shapes)
        except Error as refusal:
            if not self._build:
                raise
            # The general program assumes that no `?` broadcasts, but the model may allow that.
            try:
                return self._compile(shapes)
            except ChangedModelError:
                raise
            except Error:
                raise refusal from None

    def _compile(self, shapes: tuple[tuple[int, ...], ...]) -> "Program | DynamicProgram":
        assert self._build is not None
        program = self._build(dict(zip(self._labels, shapes, strict=True)))
        if not isinstance(program, Program):
            return program
        # Whichever thread appends first, all shapes get the variables of the same program.
        if not self._earliest:
            self._earliest.append(program)
        if program is not self._earliest[0]:
            program._share_variables(self._earliest[0])
        return program

    def _program_for(self, inputs: Sequence[ArrayLike], named: dict[str, ArrayLike]) -> Program:
        if self._general and not self._build:
            return self._general
        return self.specialize(*inputs, **named)

    def __call__(self, /, *inputs: ArrayLike, **named: ArrayLike) -> Any:
        return self._program_for(inputs, named)(*inputs, **named)

    def call_into(
        self, out: Sequence[np.ndarray | None], /, *inputs: ArrayLike, **named: ArrayLike
    ) -> list[np.ndarray]:
        return self._program_for(inputs, named).call_into(out, *inputs, **named)

    def _require_general(self, advice: str) -> Program:
        if not self._general:
            raise Error(f"{self.reason}; {advice}, or compile with shapes={{...}}")
        return self._general

    def save(self, path: str | PathLike[str]) -> None:
        """Writes one .tenon file for every size."""
        self._require_general("save program.specialize(*inputs)").save(path)

    def session(self) -> Program:
        """The program for every size, with variables of its own at their initial values."""
        return self._require_general("ask program.specialize(*inputs)").session()

    def reset(self) -> None:
        """Gives the variables their initial values again."""
        if self._earliest:
            self._earliest[0].reset()

    @property
    def inputs(self) -> list[Input]:
        return self._require_general("ask program.specialize(*inputs)").inputs

    @property
    def ranks(self) -> int:
        return self._require_general("ask program.specialize(*inputs)").ranks

    @property
    def results(self) -> list[Result]:
        return self._require_general("ask program.specialize(*inputs)").results


class ProgramForValues(DynamicProgram):
    """A model whose shapes depend on the values of some small inputs, and is compiled for each."""

    def __init__(
        self,
        inputs: list[tuple[str, str]],
        needed: list[str],
        build: Callable[[Values], Program | DynamicProgram],
        reason: str,
    ) -> None:
        super().__init__(inputs, None, reason=reason)
        self._needed, self._for_values = needed, build

    def _choose(self, values: Values) -> Program | DynamicProgram:
        arrays = {label: np.array(values[label]) for label in self._needed}
        key = tuple((x.dtype, x.shape, x.tobytes()) for x in arrays.values())
        return self._programs.get(key) or self._programs.build_once(
            key, lambda: self._for_values({**arrays})
        )
