"""Compiles machine-learning models from MLIR or ONNX, and runs them on NumPy arrays."""

from tenon import onnx
from tenon._compile import compile
from tenon._dynamic import DynamicProgram
from tenon._export import export, export_generator
from tenon._jit import jit
from tenon._runtime import (
    CheckError,
    Error,
    Program,
    compile_count,
    load,
    rank,
    rank_count,
    set_thread_count,
    thread_count,
)

__all__ = [
    "CheckError",
    "DynamicProgram",
    "Error",
    "Program",
    "compile",
    "compile_count",
    "export",
    "export_generator",
    "jit",
    "load",
    "onnx",
    "rank",
    "rank_count",
    "set_thread_count",
    "thread_count",
]
