"""Small ONNX models from ONNX's text syntax, with ONNX Runtime as their reference."""

import numpy as np
import onnx
import onnxruntime

import tenon


def model_of(graph, opset=21, functions="", **weights):
    """`graph` begins with its inputs. The keywords become initializers."""
    opsets = f'"": {opset}, "com.microsoft": 1, "local": 1'
    model = onnx.parser.parse_model(
        f"<ir_version: 10, opset_import: [{opsets}]> g {graph} {functions}"
    )
    for name, value in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def reference(model, feed):
    """Each node runs as the model has it."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def session_of(model, **options):
    return tenon.onnx.InferenceSession(model.SerializeToString(), **options)


def assert_agrees(model, feeds, tolerance=1e-5, **options):
    """On all feeds, from one session. The tolerance is of the largest magnitude in an output."""
    session = session_of(model, **options)
    for feed in feeds:
        for actual, expected in zip(session.run(None, feed), reference(model, feed), strict=True):
            bound = tolerance * abs(expected).max(initial=0) if expected.dtype.kind == "f" else 0
            np.testing.assert_allclose(actual, expected, rtol=0, atol=bound, strict=True)
    return session


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("f4")


def codes(dtype, *shape, most=None):
    limits = np.iinfo(dtype)
    low, high = (limits.min, limits.max) if most is None else (max(limits.min, -most), most)
    return np.random.default_rng(shape).integers(low, high, shape, dtype, endpoint=True)


def ir_after(phase, model, folder, **options):
    tenon.compile(model.SerializeToString(), dump_ir=folder, **options)
    return next(folder.glob(f"*-{phase}.mlir")).read_text()
