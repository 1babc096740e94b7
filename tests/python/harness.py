"""Runs many cases as one program, in every way that Tenon can, against values from NumPy."""

import ctypes
import functools
import mmap
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

import tenon
from elements import CLASS, bits, tensor, ulp_distance, widen

# "folded" passes every operand as a weight, so it tests the constant folder.
MODES = {"cpu": {}, "avx2": {"cpu": "haswell"}, "ttnn": {"target": "ttnn"}, "folded": {}}
LIBC = ctypes.CDLL(None)


@dataclass
class Case:
    name: str
    op: Any  # A JAX function, or an op's name for `Suite.of_ops`.
    operands: list[np.ndarray]
    expected: np.ndarray  # Masked elements are not compared.
    ulps: int = 0
    bound: np.ndarray | None = None  # On the absolute error, where the order of a sum is free.
    weights: tuple[int, ...] = ()  # The operands that are constants in every mode.
    attributes: str = ""

    def fault(self, actual):
        """Describes the first wrong element, if there is one."""
        expected = np.ma.getdata(self.expected)
        if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
            return f"{self.name}: expected {tensor(expected)}, got {tensor(actual)}"
        right = agree(actual, expected, self.ulps) | np.ma.getmaskarray(self.expected)
        if self.bound is not None:
            right |= abs(widen(actual) - widen(expected)) <= self.bound
        if right.all():
            return None
        at = tuple(np.argwhere(~right)[0].tolist())
        given = ", ".join(str(x[at]) for x in self.operands if x.shape == actual.shape)
        count = f"{np.sum(~right)} of {right.size} wrong"
        return f"{self.name}({given}) at {at}: expected {expected[at]}, got {actual[at]}; {count}"


def agree(a, b, ulps=0):
    """Elementwise: the same bits, floats `ulps` apart, or both NaN."""
    if CLASS[a.dtype] == "c":
        return agree(a.real, b.real, ulps) & agree(a.imag, b.imag, ulps)
    if CLASS[a.dtype] != "f":
        return bits(a) == bits(b)
    return np.where(
        np.isnan(a) | np.isnan(b), np.isnan(a) & np.isnan(b), ulp_distance(a, b) <= ulps
    )


def guarded(array, at_end):
    """A copy that starts or ends at a page which faults. Sanitizers cannot see into kernels."""
    page = mmap.PAGESIZE
    inner = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    for guard in 0, page + inner:
        assert LIBC.mprotect(ctypes.c_void_p(memory.ctypes.data + guard), page, 0) == 0
    start = page + (inner - array.nbytes if at_end else 0)
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Suite:
    """Cases as the results of one program, whose arguments are their distinct operands."""

    def __init__(self, cases):
        self.cases = list(cases)
        self.operands = list({id(x): x for case in self.cases for x in case.operands}.values())
        self.position = {id(x): index for index, x in enumerate(self.operands)}
        self.source = None

    def arguments(self, case):
        return [self.position[id(x)] for x in case.operands]

    @classmethod
    def of_functions(cls, cases):
        suite = cls(cases)

        def main(*values):
            return [case.op(*(values[i] for i in suite.arguments(case))) for case in suite.cases]

        with jax.enable_x64(True):
            suite.source = jax.jit(main, keep_unused=True).lower(*suite.operands).as_text()
        return suite

    @classmethod
    def of_ops(cls, cases):
        suite = cls(cases)
        arguments = ", ".join(f"%a{i}: {tensor(x)}" for i, x in enumerate(suite.operands))
        types = ", ".join(tensor(case.expected) for case in suite.cases)
        lines = [f"func.func @main({arguments}) -> ({types}) {{"]
        for i, case in enumerate(suite.cases):
            operands = ", ".join(f"%a{index}" for index in suite.arguments(case))
            signature = f"({', '.join(map(tensor, case.operands))}) -> {tensor(case.expected)}"
            lines.append(f'%r{i} = "{case.op}"({operands}) {case.attributes} : {signature}')
        results = ", ".join(f"%r{i}" for i in range(len(suite.cases)))
        suite.source = "\n".join([*lines, f"return {results} : {types}", "}"])
        return suite

    def check(self, mode):
        """Runs on one thread and on three, with each end of each array against a guard page."""
        fixed = {self.arguments(case)[i] for case in self.cases for i in case.weights}
        if mode == "folded":
            fixed = range(len(self.operands))
        weights = {f"arg{i}": self.operands[i] for i in fixed}
        inputs = [x for i, x in enumerate(self.operands) if i not in fixed]
        program = tenon.compile(self.source, weights=weights, exact=True, **MODES[mode])

        def run(threads, at_end):
            stale = [np.full(r.shape, threads).astype(r.dtype) for r in program.results]
            results = [guarded(x, at_end) for x in stale]
            tenon.set_thread_count(threads)
            try:
                program.call_into(results, *(guarded(x, at_end) for x in inputs))
            finally:
                tenon.set_thread_count(0)
            return results

        faults = []
        for case, serial, parallel in zip(self.cases, run(1, True), run(3, False), strict=True):
            faults.append(case.fault(serial))
            if serial.tobytes() != parallel.tobytes():
                faults.append(f"{case.name}: the bits depend on the thread count or the alignment")
        assert not any(faults), "\n".join(filter(None, faults))


@functools.cache
def lowered(cases):
    """The suite of the JAX functions that `cases` yields from a seeded generator."""
    return Suite.of_functions(cases(np.random.default_rng(0)))
