"""Runs the node tests of the installed `onnx` package, through `tenon.onnx.backend`.

The tests that count are those on numeric tensors that ONNX Runtime passes. The others run too, and
are reported apart. Exits 1 if a test that counts is wrong, or if fewer than 97% of them pass.
"""

import argparse
import collections
import multiprocessing
import os
import random
import re
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import onnx
import onnxruntime
from onnx.backend.test import BackendTest
from onnx.backend.test.loader import load_model_tests

import tenon
from tenon.onnx import backend

LEAST_SHARE = 0.97
# Their expected values come from NumPy's own generator, which no other can match.
RANDOM = re.compile(r"bernoulli|training_dropout(?!_zero_ratio)")


def is_numeric(case):
    ports = [*case.model.graph.input, *case.model.graph.output]
    return all(
        port.type.tensor_type.elem_type not in (0, onnx.TensorProto.STRING) for port in ports
    )


def as_arrays(values):
    return [
        onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)
        for x in values
    ]


def compare(case, run):
    for inputs, expected in case.data_sets:
        outputs = list(run(as_arrays(inputs)))
        BackendTest.assert_similar_outputs(as_arrays(expected), outputs, case.rtol, case.atol)


def passes_on_onnxruntime(case):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
        names = [each.name for each in session.get_inputs()]
        compare(case, lambda inputs: session.run(None, dict(zip(names, inputs, strict=True))))
    except Exception:
        return False
    return True


def judge(number):
    case = CASES[number]
    try:
        compare(case, backend.prepare(case.model).run)
        verdict, cause = "passed", ""
    except tenon.Error as error:
        verdict, cause = "refused", str(error)
    except AssertionError as error:
        verdict, cause = "wrong", str(error)
    return case.name, passes_on_onnxruntime(case), verdict, " ".join(cause.split())[:300]


def summary(tally):
    return ", ".join(f"{tally[verdict]} {verdict}" for verdict in ("passed", "refused", "wrong"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="of the names of the tests to run")
    parser.add_argument("--sample", type=int, help="run only so many, chosen with a fixed seed")
    args = parser.parse_args()
    os.environ["TENON_CACHE_MB"] = "0"
    onnxruntime.set_default_logger_severity(4)
    warnings.simplefilter("ignore")
    for case in load_model_tests(kind="node"):
        if re.search(args.pattern, case.name) and is_numeric(case) and not RANDOM.search(case.name):
            CASES.append(case)
    numbers = range(len(CASES))
    if args.sample:
        numbers = sorted(random.Random(0).sample(numbers, args.sample))

    tallies = {counts: collections.Counter() for counts in (False, True)}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("fork")) as pool:
        for name, counts, verdict, cause in pool.map(judge, numbers, chunksize=8):
            tallies[counts][verdict] += 1
            if verdict != "passed":
                print(
                    f"{verdict}{'' if counts else ' (does not count)'}: {name}: {cause}", flush=True
                )
    print("Of those that ONNX Runtime does not pass:", summary(tallies[False]))
    tally = tallies[True]
    print(summary(tally))
    sys.exit(tally["wrong"] > 0 or tally["passed"] < LEAST_SHARE * tally.total())


# The workers inherit them.
CASES = []

if __name__ == "__main__":
    main()
