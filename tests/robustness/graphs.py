"""`graphs.py fixed|open COUNT [FIRST]`: compares the ways to run random graphs, and shrinks what
differs. An open graph has `?` dimensions, and is compared with its compile for each call's shapes.
"""

import subprocess
import sys
import tempfile

import numpy as np

import tenon
from elements import TYPES
from graph import Node, arguments_of, reachable, substitute, to_mlir
from harness import agree
from isolated import isolated
from open_graphs import CALLS, OpenStableHLO, is_open, values_in_call
from stablehlo_graphs import StableHLO
from tosa_graphs import Tosa


def generate(seed):
    return (Tosa if seed % 3 == 2 else StableHLO)(np.random.default_rng(seed)).graph()


def generate_open(seed):
    return OpenStableHLO(np.random.default_rng(seed)).graph()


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


def options_for(results, seed):
    cpu, donate = ["", "", "", "haswell", "x86-64"][seed % 5], []
    if seed % 4 == 0:
        donate = [f"arg{i}" for i, node in enumerate(arguments_of(results)) if not node.is_weight]
    return {"cpu": cpu, "donate": donate}


def find_difference(results, values, expected, way, reference):
    for node, actual, wanted in zip(results, values, expected, strict=True):
        if actual.shape != wanted.shape:
            return f"{way} gives the shape {actual.shape}, and {reference} {wanted.shape}"
        if (wrong := ~agree(actual, wanted, node.ulps)).any():
            at = tuple(np.argwhere(wrong)[0].tolist())
            return f"{way} gives {actual[at]} at {at}, and {reference} {wanted[at]}"
    return None


def find_fault_of_kernels(program, inputs, values):
    """`values` are what `program` gives on one thread."""
    threaded = run(program, inputs, threads=3)
    if any(a.tobytes() != b.tobytes() for a, b in zip(values, threaded, strict=True)):
        return "the bits depend on the number of threads"
    with tempfile.NamedTemporaryFile() as file:
        program.save(file.name)
        if status := subprocess.run(["tenon-guarded", file.name], check=False).returncode:
            return f"against guard pages, the kernels end with {status}"
    return None


def find_fault(results, seed):
    try:
        expected = run(*compiled(results, target="ttnn"))
        kernels = compiled(results, lambda node: node.is_weight, **options_for(results, seed))
        ways = {"cpu": run(*kernels), "folded": run(*compiled(results, lambda node: True))}
        for way, values in ways.items():
            if fault := find_difference(results, values, expected, way, "ttnn"):
                return fault
        return find_fault_of_kernels(*kernels, ways["cpu"])
    except tenon.Error as error:
        return f"refused: {error}"


def find_open_fault(results, seed):
    arguments = arguments_of(results)
    given = [node for node in arguments if not node.is_weight]
    options = options_for(results, seed)
    try:
        general, _ = compiled(results, lambda node: node.is_weight, **options)
        if getattr(general, "reason", ""):
            return f"not symbolic: {general.reason}"
        for call in range(CALLS):
            values = values_in_call(arguments, call)
            shapes = {f"arg{i}": x.shape for i, x in enumerate(values)}
            fixed, _ = compiled(results, lambda node: node.is_weight, shapes=shapes, **options)
            inputs = values_in_call(given, call)
            actual, expected = run(general, inputs), run(fixed, inputs)
            fault = find_difference(results, actual, expected, "one compile", "the fixed one")
            if fault := fault or find_fault_of_kernels(general.specialize(*inputs), inputs, actual):
                return f"at {list(shapes.values())}, {fault}"
    except tenon.Error as error:
        return f"refused: {error}"
    return None


def smaller(results):
    """Graphs with a result less, with an inner op as the result, or with one as an argument."""
    if len(results) > 1:
        yield from (results[:i] + results[i + 1 :] for i in range(len(results)))
    ops = [node for node in reachable(results) if node.operands]
    yield from ([node] for node in ops if node not in results)
    if any(is_open(node.shape) for node in arguments_of(results)):
        return
    for node in reversed([node for node in ops if node not in results]):
        value = isolated(lambda node=node: run(*compiled([node], target="ttnn"))[0])
        value = np.ones(node.shape, TYPES[node.element]) if isinstance(value, str) else value
        yield substitute(results, node, Node(node.shape, node.element, value=value))


def shrink(results, fault_of):
    """A graph that still has a fault, and of which no smaller one has."""
    while (next_ := next(filter(fault_of, smaller(results)), None)) is not None:
        results = next_
    return results


def main(kind, count, first=0):
    draw, find = {"fixed": (generate, find_fault), "open": (generate_open, find_open_fault)}[kind]
    run(*compiled(generate(0)))  # Starts LLVM once, and not in every child.
    findings = 0
    for seed in range(first, first + count):

        def fault_of(results, seed=seed):
            return isolated(find, results, seed)

        if fault_of(results := draw(seed)):
            findings += 1
            results = shrink(results, fault_of)
            weights = [i for i, node in enumerate(arguments_of(results)) if node.is_weight]
            print(
                f"seed {seed}, weights {weights}: {fault_of(results)}",
                to_mlir(results),
                sep="\n",
                flush=True,
            )
    print(f"{count} {kind} graphs, {findings} findings")
    return findings > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], *map(int, sys.argv[2:])))
