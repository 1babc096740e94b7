"""Every TOSA operator against Arm's reference model: integers bit for bit, floats within the
specification's bounds."""

import functools

import ml_dtypes
import numpy as np
import pytest

import tenon
from arm_reference import reference
from elements import CLASS, tensor
from harness import MODES, guarded
from mlir_runner import dense, through_linalg
from tosa_cases import FAMILIES, Const


def type_of(array):
    return tensor(array).replace("i64", "i48")


def program(cases, results=None, change=lambda x: x):
    """The text and the inputs. Without `results` to go by, their sizes are left as `?`."""
    lines, inputs, names, types = [], [], [], []
    for number, case in enumerate(cases):
        operands = {}
        for index, x in enumerate(case.operands):
            name = f"%x{number}_{index}"
            if isinstance(x, list):
                operands[name] = f"!tosa.shape<{len(x)}>"
                value = f"dense<{x}> : tensor<{len(x)}xindex>"
                lines.append(f'{name} = "tosa.const_shape"() <{{values = {value}}}>')
            elif isinstance(x, Const):
                x = change(x.value)
                operands[name] = type_of(x)
                value = f"dense<{x.tolist()}> : {type_of(x)}" if "i48" in type_of(x) else dense(x)
                lines.append(f'{name} = "tosa.const"() <{{values = {value}}}>')
            else:
                operands[f"%a{len(inputs)}"] = type_of(x)
                inputs.append(change(x).copy())
                continue
            lines[-1] += f" : () -> {operands[name]}"
        own = [f"tensor<{'?x' * case.rank}{case.element}>"] * case.results
        if results:
            own = [type_of(results[len(types)])] * case.results
        lines.append(
            f'%r{number}:{case.results} = "tosa.{case.op}"({", ".join(operands)}) '
            f"{{{case.attributes}}} : ({', '.join(operands.values())}) -> ({', '.join(own)})"
        )
        names += [f"%r{number}#{i}" for i in range(case.results)]
        types += own
    arguments = ", ".join(f"%a{i}: {type_of(x)}" for i, x in enumerate(inputs))
    head = f"func.func @main({arguments}) -> ({', '.join(types)}) {{"
    return "\n".join([head, *lines, f"return {', '.join(names)} : {', '.join(types)}", "}"]), inputs


def without_int4(x):
    """`tosa-translate` cuts constants of i4 short, so the reference gets their values in i8."""
    return x.astype(np.int8) if x.dtype.name == "int4" else x


def magnitudes(x):
    return abs(x) if CLASS[x.dtype] == "f" else without_int4(x)


@functools.cache
def expectations(family):
    """For each result its case, its value, and how far from that it may be."""
    cases = list(family(np.random.default_rng(0)))
    source, inputs = program(cases)
    # The reference model refuses sizes that are wrong, so it may take them from Tenon.
    likes = list(tenon.compile(source, target="ttnn")(*inputs))
    plain = reference(*program(cases, likes, without_int4), likes)
    precise = reference(*program(cases, likes, without_int4), likes, precise=True)
    sums = reference(*program(cases, likes, magnitudes), likes, precise=True)

    def expect(case, like, plain, precise, total):
        if case.ulps is None and case.terms is None:
            return case, plain, 0
        info = ml_dtypes.finfo(like.dtype)
        if case.terms is None:
            size = np.maximum(abs(precise), float(info.smallest_normal))
            return case, precise, case.ulps * float(info.eps) * 2 ** np.floor(np.log2(size))
        if case.op.endswith("fft2d"):  # Each term has a factor of at most one.
            total = sum(abs(x).sum((1, 2), keepdims=True) for x in case.operands)
        return case, precise, case.terms * float(info.eps) / 2 * np.maximum(total, info.tiny)

    owners = [case for case in cases for _ in range(case.results)]
    return source, inputs, likes, list(map(expect, owners, likes, plain, precise, sums))


@pytest.mark.parametrize("mode", [*MODES, "linalg"])
@pytest.mark.parametrize("family", FAMILIES)
def test_against_the_reference_model(family, mode):
    source, inputs, likes, expected = expectations(family)
    if mode == "linalg":
        results = through_linalg(source, inputs, likes)
    elif mode == "folded":
        results = tenon.compile(source, {f"arg{i}": x for i, x in enumerate(inputs)})()
    else:
        results = tenon.compile(source, **MODES[mode])(*(guarded(x, True) for x in inputs))

    faults = []
    for actual, (case, wanted, bound) in zip(results, expected, strict=True):
        assert actual.shape == wanted.shape
        right = actual == wanted
        if CLASS[actual.dtype] == "f":
            actual, wanted = actual.astype(np.float64), wanted.astype(np.float64)
            right = (actual == wanted) | (abs(actual - wanted) <= bound)
            right |= np.isnan(actual) & np.isnan(wanted)
        if not right.all():
            at = tuple(np.argwhere(~right)[0].tolist())
            faults.append(
                f"{case.op} of {tensor(case.operands[0])} to {case.element} {{{case.attributes}}} "
                f"at {at}: expected {wanted[at]}, got {actual[at]}; {np.sum(~right)} wrong"
            )
    assert not faults, "\n".join(faults)
