"""Programs that raise: `ttir.check`, and the custom call that stands for it in StableHLO."""

import json

import numpy as np
import pytest

import tenon

# Writes `row` to the cache at each position, and gives the cache and its sum.
WRITE = """
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %first = stablehlo.slice %at [0:1] : (tensor<2xi32>) -> tensor<1xi32>
  %start = stablehlo.reshape %first : (tensor<1xi32>) -> tensor<i32>
  %new = stablehlo.dynamic_update_slice %cache, %row, %start, %zero
    : (tensor<4x2xf32>, tensor<1x2xf32>, tensor<i32>, tensor<i32>) -> tensor<4x2xf32>"""
CHECK_POSITIONS = """
  %size = stablehlo.constant dense<4> : tensor<2xi32>
  %inside = stablehlo.compare LT, %at, %size : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi1>
  stablehlo.custom_call @tenon.check(%inside, %at, %size) {has_side_effect = true,
    error_message = "index {0} is not below {1}", error_kind = "IndexError"}
    : (tensor<2xi1>, tensor<2xi32>, tensor<2xi32>) -> () loc("model.py":12:5)"""
CHECK_NEW_CACHE = """
  %finite = stablehlo.is_finite %new : (tensor<4x2xf32>) -> tensor<4x2xi1>
  stablehlo.custom_call @tenon.check(%finite, %new) {error_message = "{0} in the cache"}
    : (tensor<4x2xi1>, tensor<4x2xf32>) -> ()"""
ROW = np.float32([[1, 2]])


def model(*parts):
    return f"""func.func @main(%cache: tensor<4x2xf32>, %row: tensor<1x2xf32>, %at: tensor<2xi32>)
        -> tensor<4x2xf32> {{ {"".join(parts)}
      return %new : tensor<4x2xf32> }}"""


def positions(*values):
    return np.int32(values)


def test_a_failure_gives_its_line_its_kind_and_the_first_bad_element(target):
    program, cache = (
        tenon.compile(model(WRITE, CHECK_POSITIONS), target=target),
        np.zeros((4, 2), "f4"),
    )
    for at, bad in (positions(1, 7), 7), (positions(9, 7), 9):
        with pytest.raises(
            tenon.Error, match=f"^model.py:12:5: index {bad} is not below 4$"
        ) as raised:
            program(cache, ROW, at)
        assert isinstance(raised.value, tenon.CheckError) and raised.value.kind == "IndexError"
    assert program(cache, ROW, positions(3, 0)).tolist() == [[0, 0]] * 3 + [[1, 2]]


def test_a_check_that_follows_an_update_is_hoisted_above_it(target):
    program = tenon.compile(model(WRITE, CHECK_POSITIONS), target=target, donate=["arg0"])
    cache = np.zeros((4, 2), "f4")
    with pytest.raises(tenon.CheckError):
        program(cache, ROW, positions(1, 4))
    assert not cache.any()
    assert np.shares_memory(program(cache, ROW, positions(1, 3)), cache)
    assert cache[1].tolist() == [1, 2]


def test_a_check_of_an_update_leaves_the_donated_input_alone(target):
    program = tenon.compile(model(WRITE, CHECK_NEW_CACHE), target=target, donate=["arg0"])
    cache = np.zeros((4, 2), "f4")
    with pytest.raises(tenon.CheckError, match="-inf in the cache"):
        program(cache, np.float32([[1, -np.inf]]), positions(1, 1))
    assert not cache.any()
    assert program(cache, ROW, positions(1, 1))[1].tolist() == [1, 2]


DOUBLING = """func.func @main(%x: tensor<3xi32>, %rounds: tensor<i32>) -> tensor<3xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %limit = stablehlo.constant dense<100> : tensor<3xi32>
  %end:2 = stablehlo.while(%i = %zero, %y = %x) : tensor<i32>, tensor<3xi32> cond {
    %go = stablehlo.compare LT, %i, %rounds : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %small = stablehlo.compare LT, %y, %limit : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
    stablehlo.custom_call @tenon.check(%small, %y) {error_message = "{0} is too large"}
      : (tensor<3xi1>, tensor<3xi32>) -> ()
    %twice = stablehlo.add %y, %y : tensor<3xi32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %twice : tensor<i32>, tensor<3xi32>
  }
  return RESULT : tensor<3xi32>
}"""


@pytest.mark.parametrize(("result", "factor"), [("%end#1", 8), ("%x", 1)])
def test_a_check_in_a_loop_runs_in_each_round_even_if_nothing_uses_the_loop(target, result, factor):
    program = tenon.compile(DOUBLING.replace("RESULT", result), target=target, donate=["arg0"])
    x = np.int32([1, 2, 3])
    with pytest.raises(tenon.CheckError, match="128 is too large"):
        program(x, np.int32(9))
    assert x.tolist() == [1, 2, 3]
    assert program(x, np.int32(3)).tolist() == [factor, 2 * factor, 3 * factor]


def test_a_check_of_constants_goes_if_it_holds_and_raises_in_the_run_if_not(cli, tmp_path):
    source = model(WRITE, CHECK_POSITIONS)
    tenon.compile(source, {"arg2": positions(1, 2)}).save(tmp_path / "good.tenon")
    assert "CheckOp" not in cli("inspect", tmp_path / "good.tenon").stdout
    tenon.compile(source, {"arg2": positions(1, 5)}).save(tmp_path / "bad.tenon")
    described = json.loads(cli("inspect", tmp_path / "bad.tenon", "--json").stdout)
    assert "index {0} is not below {1}" in str(described)
    failed = cli("run", tmp_path / "bad.tenon", "--random", status=1)
    assert "model.py:12:5: index 5 is not below 4" in failed.stderr


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("error_message", "message", "an error_message"),
        ("(%inside, %at, %size)", "(%at, %at, %size)", "a condition of bools"),
        ("(%inside, %at, %size)", "(%inside, %at, %row)", "the condition's shape"),
    ],
)
def test_a_malformed_check_is_refused(old, new, cause):
    types = {"%inside": "tensor<2xi1>", "%row": "tensor<1x2xf32>"}
    check = CHECK_POSITIONS.replace(old, new)
    if new.startswith("("):
        signature = ", ".join(types.get(name, "tensor<2xi32>") for name in new[1:-1].split(", "))
        check = check.replace("tensor<2xi1>, tensor<2xi32>, tensor<2xi32>", signature)
    with pytest.raises(tenon.Error, match=cause):
        tenon.compile(model(WRITE, check))
