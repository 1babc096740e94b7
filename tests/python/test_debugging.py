"""`tenon diff` and `tenon inspect --graph`."""

import re
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tenon

W = np.random.default_rng(0).normal(size=(32, 32)).astype("f4")


@pytest.fixture
def diff(cli, tmp_path):
    def run(function, x, *flags, status=1):
        (tmp_path / "m.mlir").write_text(jax.jit(function).lower(x).as_text(debug_info=True))
        np.save(tmp_path / "x.npy", x)
        return cli("diff", "m.mlir", "--input", "x.npy", *flags, status=status, cwd=tmp_path).stdout

    return run


def line_of(function, offset):
    return f"test_debugging.py:{function.__code__.co_firstlineno + offset}:"


def layer(x):
    hidden = jnp.tanh(x) + 1
    product = hidden @ W
    return jnp.exp(product / 50)


def test_agreeing_targets(diff):
    assert diff(layer, W, status=0) == "no op departs by more than 0.0001\n"


def test_narrow_weights_depart_at_the_product(diff):
    report = diff(layer, W, "--against", "--weight-type bf16")
    assert report.startswith("the first op to depart is ttir.dot_general at m.mlir:")
    assert line_of(layer, 2) in report and "stablehlo.dot_general" in report
    hidden = np.tanh(W.astype("f8")) + 1
    expected = np.abs(hidden @ (W - W.astype(jnp.bfloat16).astype("f8"))).max()
    assert float(re.search(r"an error of (\S+),", report)[1]) == pytest.approx(expected, 1e-2)
    assert "no op departs" in diff(layer, W, "--weight-type", "bf16", "--tolerance", ".1", status=0)


def test_a_rewrite_that_joins_ops_is_found(diff):
    def overflows(x):
        product = x @ (W * 1e20)
        return product * 1e20 * 1e-20

    # The plain steps overflow, and the merged scale does not.
    report = diff(overflows, W)
    assert "ttir.multiply" in report and line_of(overflows, 2) in report


def test_the_first_nan_is_found_inside_a_loop(diff, target):
    def step(carry, row):
        masked = jnp.where(row > 0, row, -jnp.inf) * 2
        return jnp.sqrt(carry - 2), masked

    report = diff(lambda x: jax.lax.scan(step, x[0, 0] * 0 + 27, x), W, "--nan", "--target", target)
    assert (
        report.startswith("the first op to make a NaN is ttir.sqrt") and line_of(step, 2) in report
    )


def test_infinities_and_bad_inputs(diff):
    x = np.array([[1, 2], [0, 3]], "f4")
    report = diff(lambda x: jnp.log(x) * 0, x, "--nan")
    assert "an infinity is ttir.log" in report and "element [1, 0]" in report
    assert "the input arg0 holds a NaN" in diff(jnp.exp, x * np.nan, "--nan")
    masked = np.array([np.inf, 1], "f4")
    assert "element [1]" in diff(lambda x: x / 0, masked, "--nan")
    assert "no op makes" in diff(jnp.exp, x, "--nan", status=0)


def test_diff_needs_a_model_and_known_flags(cli, tmp_path):
    tenon.compile(jax.jit(layer).lower(W).as_text()).save(tmp_path / "m.tenon")
    assert "give its model" in cli("diff", tmp_path / "m.tenon", "--random", status=1).stderr
    cli("diff", tmp_path / "m.tenon", "--against", "--fast", status=2)


def picture(cli, folder, model):
    tenon.compile(model).save(folder / "m.tenon")
    cli("inspect", "m.tenon", "--graph", "m.svg", cwd=folder)
    svg = ElementTree.parse(folder / "m.svg")
    texts = [
        " ".join("".join(g.itertext()).split()) for g in svg.iterfind(".//{*}g[@class='node']")
    ]
    return svg, texts


def test_the_graph_shows_fusions_shapes_and_edges(cli, tmp_path):
    def model(x):
        return jnp.sort(jnp.maximum(x[:7] @ W, 0))

    svg, (first, product, sort, last) = picture(cli, tmp_path, jax.jit(model).lower(W).as_text())
    assert "arg0" in first and "32\N{MULTIPLICATION SIGN}32 f32" in first and "result0" in last
    assert "dot_general" in product and "7\N{MULTIPLICATION SIGN}32" in product and "sort" in sort
    edges = [title.text for title in svg.iterfind(".//{*}g[@class='edge']/{*}title")]
    assert edges == ["n0->n1", "n1->n2", "n2->n3"]


def test_names_stay_text_in_the_graph(cli, tmp_path):
    name = r'</b><img src="x"/>">];&amp; \N {a|b}'
    quoted = "".join(f"\\{byte:02X}" for byte in name.encode() + b"\n\xff")
    model = f"""func.func @main(%x: tensor<f32> {{ttir.name = "{quoted}"}}) -> tensor<f32> {{
      return %x : tensor<f32> }}"""
    svg, texts = picture(cli, tmp_path, model)
    assert name in texts[0] and not svg.findall(".//{*}image")


def test_without_graphviz_the_message_names_it(cli, tmp_path):
    tenon.compile(jax.jit(layer).lower(W).as_text()).save(tmp_path / "m.tenon")
    bare = {"cwd": tmp_path, "env": {"PATH": str(tmp_path)}}
    assert (
        "install graphviz" in cli("inspect", "m.tenon", "--graph", "m.svg", status=1, **bare).stderr
    )
    cli("inspect", "m.tenon", "--graph", "m.dot", **bare)
    assert (tmp_path / "m.dot").read_text().startswith("digraph")
