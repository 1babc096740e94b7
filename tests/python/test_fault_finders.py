"""The searches of tests/robustness notice a fault when there is one."""

import os
import time

import numpy as np

import graphs
from graph import reachable, to_mlir
from isolated import isolated

# In quotes, so that no loop loses its counter.
SUBTRACT, ADD = '"stablehlo.subtract"', '"stablehlo.add"'


def test_a_crash_and_a_hang_are_findings():
    assert isolated(abs, -1) == 1
    assert isolated(lambda: os.kill(os.getpid(), 9)) == "crashed with SIGKILL"
    assert isolated(time.sleep, 60, seconds=0.1) == "hung for 0.1 s"


def test_a_wrong_op_is_found_and_shrunk_to_itself(monkeypatch):
    compile_rightly = graphs.tenon.compile

    def compile_wrongly(text, weights, target="cpu", **options):
        text = text.replace(SUBTRACT, ADD) if target == "cpu" else text
        return compile_rightly(text, weights, target=target, **options)

    def fault_of(results):
        return SUBTRACT in to_mlir(results) and graphs.find_fault(results, 1)

    monkeypatch.setattr(graphs.tenon, "compile", compile_wrongly)
    monkeypatch.setattr(graphs.tenon, "set_thread_count", lambda count: None)
    faulty = next(filter(fault_of, map(graphs.generate, range(500))))
    shrunk = graphs.shrink(faulty, fault_of)
    sizes = [np.sum([bool(node.operands) for node in reachable(x)]) for x in (faulty, shrunk)]
    assert sizes[0] > sizes[1] == 1
