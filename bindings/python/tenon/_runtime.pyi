from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

class Error(Exception): ...

class CheckError(Error):
    kind: str

class Image: ...

class Input:
    label: str
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]
    donated: bool

class Result:
    _in_input: int
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]

class Program:
    inputs: list[Input]
    results: list[Result]
    ranks: int
    _has_symbols: bool
    _has_assumptions: bool
    def __init__(self, image: Image) -> None: ...
    def __call__(self, /, *inputs: ArrayLike, **named: ArrayLike) -> Any: ...
    def call_into(
        self, out: Sequence[NDArray[Any] | None], /, *inputs: ArrayLike, **named: ArrayLike
    ) -> list[NDArray[Any]]: ...
    def specialize(self, /, *inputs: ArrayLike, **named: ArrayLike) -> Program: ...
    def _for_shapes(self, shapes: Sequence[Sequence[int]], /) -> Program: ...
    def _share_variables(self, other: Program, /) -> None: ...
    def _run_at(self, addresses: Sequence[int], /) -> None: ...
    def save(self, path: str | PathLike[str]) -> None: ...

def load(
    path: str | PathLike[str],
    *,
    native: bool = True,
    mmap: bool = False,
    verify: bool | None = None,
    max_memory: int = 0,
    device: str = "cpu",
    disable_workarounds: Sequence[str] = (),
) -> Program: ...
def set_thread_count(count: int) -> None: ...
def thread_count() -> int: ...
def checksum(array: ArrayLike) -> int: ...
def compile_count() -> int: ...
def rank() -> int: ...
def rank_count() -> int: ...
