"""`graphs.py COUNT [FIRST]`: compares the ways to run random graphs, and shrinks what differs."""

import subprocess
import sys
import tempfile

import numpy as np

import tenon
from elements import TYPES
from graph import Node, arguments_of, reachable, substitute, to_mlir
from harness import agree
from isolated import isolated
from stablehlo_graphs import StableHLO
from tosa_graphs import Tosa


def generate(seed):
    return (Tosa if seed % 3 == 2 else StableHLO)(np.random.default_rng(seed)).graph()


def compiled(results, is_weight=lambda node: False, **options):
    """The program and its inputs."""
    arguments = arguments_of(results)
    weights = {f"arg{i}": node.value for i, node in enumerate(arguments) if is_weight(node)}
    program = tenon.compile(to_mlir(results), weights, exact=True, **options)
    return program, [node.value for node in arguments if not is_weight(node)]


def run(program, inputs, threads=1):
    tenon.set_thread_count(threads)
    values = program(*(x.copy() for x in inputs))
    return values if isinstance(values, tuple) else [values]


def find_fault(results, seed):
    cpu, donate = ["", "", "", "haswell", "x86-64"][seed % 5], []
    if seed % 4 == 0:
        donate = [f"arg{i}" for i, node in enumerate(arguments_of(results)) if not node.is_weight]
    try:
        expected = run(*compiled(results, target="ttnn"))
        kernels = compiled(results, lambda node: node.is_weight, cpu=cpu, donate=donate)
        ways = {"cpu": run(*kernels), "folded": run(*compiled(results, lambda node: True))}
        threaded = run(*kernels, threads=3)
    except tenon.Error as error:
        return f"refused: {error}"
    for way, values in ways.items():
        for node, actual, wanted in zip(results, values, expected, strict=True):
            if (wrong := ~agree(actual, wanted, node.ulps)).any():
                at = tuple(np.argwhere(wrong)[0].tolist())
                return f"{way} gives {actual[at]} at {at}, and ttnn {wanted[at]}"
    if any(a.tobytes() != b.tobytes() for a, b in zip(ways["cpu"], threaded, strict=True)):
        return "the bits depend on the number of threads"
    with tempfile.NamedTemporaryFile() as file:
        kernels[0].save(file.name)
        if status := subprocess.run(["tenon-guarded", file.name], check=False).returncode:
            return f"against guard pages, the kernels end with {status}"
    return None


def smaller(results):
    """Graphs with a result less, with an inner op as the result, or with one as an argument."""
    if len(results) > 1:
        yield from (results[:i] + results[i + 1 :] for i in range(len(results)))
    ops = [node for node in reachable(results) if node.operands]
    yield from ([node] for node in ops if node not in results)
    for node in reversed([node for node in ops if node not in results]):
        value = isolated(lambda node=node: run(*compiled([node], target="ttnn"))[0])
        value = np.ones(node.shape, TYPES[node.element]) if isinstance(value, str) else value
        yield substitute(results, node, Node(node.shape, node.element, value=value))


def shrink(results, fault_of):
    """A graph that still has a fault, and of which no smaller one has."""
    while (next_ := next(filter(fault_of, smaller(results)), None)) is not None:
        results = next_
    return results


def main(count, first=0):
    run(*compiled(generate(0)))  # Starts LLVM once, and not in every child.
    findings = 0
    for seed in range(first, first + count):

        def fault_of(results, seed=seed):
            return isolated(find_fault, results, seed)

        if fault_of(results := generate(seed)):
            findings += 1
            results = shrink(results, fault_of)
            weights = [i for i, node in enumerate(arguments_of(results)) if node.is_weight]
            print(
                f"seed {seed}, weights {weights}: {fault_of(results)}",
                to_mlir(results),
                sep="\n",
                flush=True,
            )
    print(f"{count} graphs, {findings} findings")
    return findings > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
