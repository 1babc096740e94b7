"""Runs PyTorch's own samples of its ops (`op_db`) through `torch.compile(backend="tenon")`.

    torch_ops.py [--sample N] [--seed N] [--each N] [--modes MODE...] [--types TYPE...] [OP...]

Each sample is compiled with static and with dynamic shapes, and in f32 also with its gradients. A
case counts if `aot_eager` agrees with eager PyTorch on it. It is refused if any op would be left to
PyTorch. The last line is `N passed, N refused, N wrong`. Ops whose result's shape depends on values
are always left to PyTorch, and have the line before it.

The mode `errors` takes the samples that eager PyTorch rejects, for their arguments or their types.
Tenon must raise the same class wherever `aot_eager` does.
"""

import argparse
import collections
import copy
import functools
import gc
import itertools
import logging
import multiprocessing
import os
import random
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

os.environ |= {"OMP_NUM_THREADS": "1", "TENON_CACHE_MB": "0"}

import torch
from torch.testing._internal import common_methods_invocations as samples
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

import tenon

TYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "i64": torch.int64, "bool": torch.bool}
MODES = ["static", "dynamic", "gradients", "errors"]
SAMPLES_OF_A_BAD_TYPE = 2
OPS_PER_REPORT = 20
OPS = {op.full_name: op for op in samples.op_db}
# It flushes the CPU's caches in each compile, to time the guards.
torch._dynamo.guards.profile_guard_manager = lambda *args: 0.0
# It would set the seed inside the compiled function. Random results are told apart below.
samples.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)


def singular_parts(results):
    """Vectors may differ in sign, and those of a singular value of 0 in any way."""
    u, values, vh = results
    count = values.shape[-1]
    return values, (u[..., :count] * values.unsqueeze(-2)) @ vh[..., :count, :]


def eigenvalue_parts(values):
    return values.real.sort().values, values.imag.sort().values


def eigenvector_parts(results):
    values, vectors = results
    return eigenvalue_parts(values), (vectors * values.unsqueeze(-2)) @ torch.linalg.inv(vectors)


def values_and_chosen(results, sample, dim_position):
    """Among equal elements, any may be the one whose index is given."""
    if isinstance(results, torch.Tensor) or sample.input.ndim == 0:
        return results
    values, indices = results
    dim = sample.kwargs.get("dim", (*sample.args, -1, -1)[dim_position])
    if indices.ndim < sample.input.ndim:
        values, indices = values.unsqueeze(dim), indices.unsqueeze(dim)
    return values.sort(dim).values, sample.input.gather(dim, indices).sort(dim).values


def sorted_order(results, sample):
    """Unless the sort is stable, equal elements may come in any order."""
    if sample.kwargs.get("stable") or sample.input.ndim == 0:
        return results
    *values, indices = tree_leaves(results)
    dim = sample.kwargs.get("dim", (*sample.args, -1)[0])
    return values, sample.input.gather(dim, indices), indices.sort(dim).values


# Where PyTorch documents that several results are right, what is compared is what they share.
INVARIANTS = {
    "linalg.svd": lambda results, sample: singular_parts(results),
    "svd": lambda results, sample: singular_parts((*results[:2], results[2].mH)),
    "linalg.eigh": lambda results, sample: (results[0], results[1].abs()),
    "linalg.eig": lambda results, sample: eigenvector_parts(results),
    "linalg.eigvals": lambda results, sample: eigenvalue_parts(results),
    **dict.fromkeys(["sort", "argsort"], sorted_order),
    **dict.fromkeys(["topk", "kthvalue"], functools.partial(values_and_chosen, dim_position=1)),
    **dict.fromkeys(
        ["mode", "median", "nanmedian"], functools.partial(values_and_chosen, dim_position=0)
    ),
}


class Case:
    def __init__(self, op, sample, mode):
        self.op, self.name, self.sample, self.mode = op.op, op.name, sample, mode
        self.leaves, self.structure = tree_flatten((sample.input, sample.args, sample.kwargs))
        self.places = [at for at, x in enumerate(self.leaves) if isinstance(x, torch.Tensor)]

    def call(self, first, args, kwargs):
        return self.op(first, *args, **kwargs)

    def run(self, backend=None, in_double=False):
        """The results, the inputs afterwards, and any gradients."""
        inputs = [self.leaves[at] for at in self.places]
        tensors = copy.deepcopy([x.detach() for x in inputs])
        if in_double:
            tensors = [x.double() if x.is_floating_point() else x for x in tensors]
        for tensor, original in zip(tensors, inputs, strict=True):
            tensor.requires_grad_(original.requires_grad)
        given = list(self.leaves)
        for at, tensor in zip(self.places, tensors, strict=True):
            given[at] = tensor
        function = self.call
        if backend:
            torch.compiler.reset()
            options = {"fallback": False} if backend == "tenon" else None
            dynamic = self.mode == "dynamic"
            function = torch.compile(
                function, backend=backend, fullgraph=True, dynamic=dynamic, options=options
            )
        results = function(*tree_unflatten(given, self.structure))
        gradients = self.gradients(results, tensors) if self.mode == "gradients" else []
        results = tree_map_only(torch.Tensor, torch.Tensor.detach, results)
        kinds = [(x.dtype, x.shape) for x in tree_leaves(results) if isinstance(x, torch.Tensor)]
        if self.name in INVARIANTS:
            results = INVARIANTS[self.name](results, self.sample)
        return kinds, tree_leaves((results, tensors, gradients))

    def gradients(self, results, tensors):
        outputs = tree_leaves(self.sample.output_process_fn_grad(results))
        outputs = [y for y in outputs if isinstance(y, torch.Tensor) and y.requires_grad]
        inputs = [x for x in tensors if x.requires_grad]
        if not outputs or not inputs:
            return []
        weights = [torch.arange(y.numel()).cos().reshape(y.shape).to(y.dtype) for y in outputs]
        return torch.autograd.grad(outputs, inputs, weights, materialize_grads=True)

    def difference(self, actual, expected):
        """None if a run agrees with eager PyTorch's."""
        if actual[0] != expected[0]:
            return f"gives {actual[0]}, not {expected[0]}"
        if self.is_arbitrary:
            return None
        for at, (ours, eager) in enumerate(zip(actual[1], expected[1], strict=True)):
            try:
                torch.testing.assert_close(ours, eager, equal_nan=True)
            except AssertionError as error:
                if not self.is_as_exact(ours, eager, at):
                    return f"result {at}: " + " ".join(str(error).split())[:230]
        return None

    def is_as_exact(self, ours, eager, at):
        """Sums may be taken in another order. So a result may differ from eager PyTorch's, if it is
        within four times that one's distance from f64's, or four units of its largest element.
        """
        if not isinstance(eager, torch.Tensor) or not (
            eager.is_floating_point() or eager.is_complex()
        ):
            return False
        try:
            exact = self.run(in_double=True)[1][at]
        except Exception:
            return False
        is_finite = exact.isfinite() & eager.isfinite()
        same = (
            (ours == eager)
            | (ours == exact.to(ours.dtype))
            | (ours.isnan() & (eager.isnan() | exact.isnan()))
        )
        if not (same | is_finite).all():
            return False
        if not is_finite.any():
            return True
        error, eagers, largest = (
            x[is_finite].abs().max() for x in (ours - exact, eager - exact, exact)
        )
        return bool(error <= 4 * max(eagers, largest * torch.finfo(eager.dtype).eps))

    def raised(self, backend=None):
        try:
            self.run(backend)
        except Exception as error:
            return error

    def verdict_on_error(self):
        expected = self.raised()
        if expected is None:
            return "skipped", ""
        ours = self.raised("tenon")
        if isinstance(ours, type(expected)):
            return "rejected", ""
        if not isinstance(self.raised("aot_eager"), type(expected)):
            return "skipped", ""
        return "wrong", " ".join(f"gives {ours!r:.100}, not {expected!r:.150}".split())

    def verdict(self):
        if self.mode == "errors":
            return self.verdict_on_error()
        state = torch.get_rng_state()
        try:
            expected = self.run()
        except Exception:
            return "skipped", ""
        self.is_arbitrary = "empty" in self.name or not torch.equal(state, torch.get_rng_state())
        try:
            word, reason = "wrong", self.difference(self.run("tenon"), expected)
        except Exception as error:
            word = (
                "refused"
                if isinstance(error, tenon.Error) and "cannot compile" in str(error)
                else "wrong"
            )
            reason = (
                f"{type(error).__name__}: "
                + " ".join(str(error).rpartition("cannot compile")[2].split())[:230]
            )
        if reason is None:
            return "passed", ""
        try:
            if self.difference(self.run("aot_eager"), expected):
                return "skipped", ""
        except Exception:
            return "skipped", ""
        return "by design" if "depends on values" in reason else word, reason


def has_samples(name, type_name, mode):
    op, dtype = OPS[name], TYPES[type_name]
    is_supported = dtype in op.supported_dtypes("cpu")
    if mode == "errors":
        return not is_supported or (dtype == torch.float32 and op.error_inputs_func is not None)
    return is_supported and (
        mode != "gradients" or (dtype == torch.float32 and op.supports_autograd)
    )


def bad_samples(op, dtype):
    if dtype in op.supported_dtypes("cpu"):
        return [error.sample_input for error in op.error_inputs("cpu")]
    try:
        return list(itertools.islice(op.sample_inputs("cpu", dtype), SAMPLES_OF_A_BAD_TYPE))
    except Exception:  # Making the samples may need an op that lacks the type too.
        return []


def cases_of(name, type_name, mode):
    op, dtype = OPS[name], TYPES[type_name]
    torch.manual_seed(0)
    if mode == "errors":
        found = bad_samples(op, dtype)
    else:
        found = op.sample_inputs("cpu", dtype, requires_grad=mode == "gradients")
    return [Case(op, sample, mode) for sample in found]


def run_group(group, most, seed):
    """The verdicts on at most so many samples of one op, in one type and mode."""
    warnings.simplefilter("ignore")
    logging.disable()
    cases = list(enumerate(cases_of(*group)))
    if most and most < len(cases):
        cases = random.Random(f"{seed}{group}").sample(cases, most)
    return [(f"{' '.join(group)} {index}", *case.verdict()) for index, case in cases]


def run_groups(groups, most, seed):
    return [verdict for group in groups for verdict in run_group(group, most, seed)]


def run_apart(groups, most, seed):
    """In a process of its own, so that a crash is a verdict too."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(run_groups, groups, most, seed).result()
        except Exception as error:
            return [(groups[0][0], "wrong", repr(error))]


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("ops", nargs="*", default=list(OPS))
    parser.add_argument("--types", nargs="+", choices=TYPES, default=list(TYPES))
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--each", type=int, help="at most so many samples of an op, type and mode")
    parser.add_argument("--sample", type=int, help="only so many cases, of as many different kinds")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()
    groups = [x for x in itertools.product(args.ops, args.types, args.modes) if has_samples(*x)]
    if args.sample:
        groups, args.each = random.Random(args.seed).sample(groups, args.sample), 1
    # Each process would spend seconds on the imports of a first compile.
    run_groups([("add", "f32", mode) for mode in MODES], most=1, seed=0)
    gc.freeze()

    counts = collections.Counter()
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("fork")) as pool:
        by_op = [list(each) for _, each in itertools.groupby(groups, lambda group: group[0])]
        results = pool.map(run_apart, by_op, *map(itertools.repeat, (args.each, args.seed)))
        for done, verdicts in enumerate(results, start=1):
            for label, word, reason in verdicts:
                counts[word] += 1
                if word in ("refused", "wrong"):
                    print(f"{word.upper()} {label}: {reason}", flush=True)
            if done % OPS_PER_REPORT == 0:
                print(f"{done} of {len(by_op)} ops: {dict(counts)}", file=sys.stderr)
    gc.unfreeze()
    print(f"{counts['skipped']} fail under aot_eager too")
    print(f"{counts['rejected']} raise what eager PyTorch raises")
    print(
        f"{counts['by design']} have a result whose shape depends on values, and PyTorch runs them"
    )
    print(f"{counts['passed']} passed, {counts['refused']} refused, {counts['wrong']} wrong")
    sys.exit(counts["wrong"] > 0 or counts["passed"] + counts["rejected"] == 0)


if __name__ == "__main__":
    main()
