"""The int8 MobileNetV2 of examples/int8: its bits against Arm's reference model, and its time
against LiteRT's on the same .tflite file. Exits 1 if a bit differs."""

import json
import sys
from pathlib import Path

import numpy as np

from arm_reference import output_of, reference
from compare import compare

MODEL = Path(__file__).resolve().parents[1] / "build/int8/mobilenet_v2.tflite"


def mobilenet_v2_int8(_: object = None, seed: int = 0) -> tuple[Path, list[np.ndarray]]:
    return MODEL, [np.random.default_rng(seed).integers(-128, 128, (1, 224, 224, 3), np.int8)]


WORKLOADS = {"mobilenet_v2_int8": mobilenet_v2_int8}


def main() -> None:
    import tenon

    tosa = MODEL.with_suffix(".mlirbc")
    generic = output_of(["mlir-opt-22", "--mlir-print-op-generic", tosa]).decode()
    differing, distinct = 0, 0
    for target in "cpu", "ttnn":
        program = tenon.compile(tosa, target=target)
        _, inputs = mobilenet_v2_int8(seed=len(target))
        result = program(*inputs)
        differing += int(np.sum(result != reference(generic, inputs, [result])[0]))
        distinct = max(distinct, len(np.unique(result)))
    row = compare("int8", "mobilenet_v2_int8", ["litert", "tenon_tosa"], rounds=9)
    # LiteRT rescales in floating point, so its results are close to TOSA's but not the same.
    print(
        json.dumps({"ms": row["ms"], "differing_from_reference": differing, "distinct": distinct})
    )
    sys.exit(differing > 0)


if __name__ == "__main__":
    main()
