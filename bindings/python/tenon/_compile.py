"""`tenon.compile`, and the programs that wait for their shapes."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from tenon._memo import Memo
from tenon._options import OptionValue, parse_options
from tenon._runtime import Error, Image, Program

Shapes = dict[str, Sequence[int]]
# One line that ends in an extension, without the braces that the text of every function has.
_FILE_NAME = re.compile(r"[^\n{}]+\.\w+")


class DynamicProgram:
    """A model with `?` dimensions. It is compiled once for each set of shapes that it is given."""

    def __init__(self, inputs: list[tuple[str, str]], build: Callable[[Shapes], Program]) -> None:
        self._labels = [label for label, _ in inputs]
        self._aliases = {name: label for label, name in inputs if name}
        self._build = build
        self._programs: Memo[tuple[tuple[int, ...], ...], Program] = Memo()
        self._earliest: list[Program] = []

    def specialize(self, /, *inputs: ArrayLike, **named: ArrayLike) -> Program:
        """The program for the shapes of these inputs."""
        values = dict(zip(self._labels, inputs, strict=False))
        values.update((self._aliases.get(name, name), value) for name, value in named.items())
        if len(inputs) + len(named) != len(self._labels) or values.keys() != set(self._labels):
            given = f"{len(inputs)} by position" + (f" and {', '.join(named)}" if named else "")
            raise Error(f"expected the inputs {', '.join(self._labels)}, given {given}")
        shapes = tuple(np.shape(values[label]) for label in self._labels)
        return self._programs.get(shapes) or self._programs.build_once(
            shapes, lambda: self._compile(dict(zip(self._labels, shapes, strict=True)))
        )

    def _compile(self, shapes: Shapes) -> Program:
        program = self._build(shapes)
        # Whichever thread appends first, all shapes get the variables of the same program.
        if not self._earliest:
            self._earliest.append(program)
        if program is not self._earliest[0]:
            program._share_variables(self._earliest[0])
        return program

    def __call__(self, /, *inputs: ArrayLike, **named: ArrayLike) -> Any:
        return self.specialize(*inputs, **named)(*inputs, **named)

    def save(self, path: str | PathLike[str]) -> NoReturn:
        raise Error(
            "a .tenon file has static shapes, and the model has ? dimensions: "
            "save program.specialize(*inputs), or compile with shapes={...}"
        )


def compile(
    source: str | bytes | bytearray | PathLike[str],
    weights: Mapping[str, ArrayLike] | str | PathLike[str] | None = None,
    target: str = "cpu",
    exact: bool = False,
    *,
    entry: str = "",
    donate: Iterable[str] = (),
    shapes: Mapping[str, Sequence[int]] | None = None,
    local_shards: bool = False,
    **options: OptionValue,
) -> Program | DynamicProgram:
    """Compiles a model. Its arguments are named `argN`, or as the model names them.

    Args:
        source: The model's text or bytes, or its `pathlib.Path`.
        weights: Arguments that become constants, or a .safetensors or .npz file of them.
        target: "cpu" or "ttnn".
        exact: Leaves out the rewrites that change rounding.
        entry: The function to compile. By default `main`, or else the only public one.
        donate: Arguments whose arrays the program may overwrite.
        shapes: The shapes of arguments with `?` dimensions. Any left open are taken from each call.
        local_shards: A `shard_map` takes and gives this rank's shards, not the whole tensors.
        options: The further options of `tenon compile`, as in `weight_type="int8"`.
    """
    chosen = parse_options({"target": target, "exact": exact, **options})  # Loads LLVM.
    from tenon import _compiler

    model, file_name = _read(source)
    if isinstance(weights, str | PathLike):
        constants, stored = {}, _compiler.read_weights(weights)
    else:
        constants, stored = dict(weights or {}), _compiler.StoredWeights()
    donated = [donate] if isinstance(donate, str) else list(donate)
    fixed = dict(shapes or {})

    def run(shapes: Shapes) -> Image | list[tuple[str, str]]:
        return _compiler.compile(
            model, file_name, chosen, constants, stored, entry, donated, shapes, local_shards
        )

    result = run(fixed)
    if isinstance(result, Image):
        return Program(result)

    def build(seen: Shapes) -> Program:
        taken = {label for label, name in result if label in fixed or name in fixed}
        image = run({label: seen[label] for label in seen.keys() - taken} | fixed)
        assert isinstance(image, Image)
        return Program(image)

    # Later compiles must see the weights as they are now.
    constants = {name: np.array(value) for name, value in constants.items()}
    return DynamicProgram(result, build)


def _read(source: object) -> tuple[bytes, str]:
    """The model, and what errors call it."""
    if isinstance(source, str):
        if _FILE_NAME.fullmatch(source):
            raise Error(f"a str is the model's text; to read a file, pass pathlib.Path({source!r})")
        return source.encode(errors="backslashreplace"), "<string>"
    if isinstance(source, bytes | bytearray):
        return bytes(source), "<bytes>"
    if not isinstance(source, PathLike):
        raise Error(
            f"expected a model as str, bytes or pathlib.Path, given {type(source).__name__}"
        )
    try:
        return Path(source).read_bytes(), fspath(source)
    except OSError as error:
        raise Error(f"cannot read {fspath(source)}: {error.strerror}") from None
