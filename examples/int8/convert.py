"""Quantizes Keras's MobileNetV2 to an int8 .tflite file, and converts that to TOSA."""

import argparse
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets mobilenet_v2.tflite and .mlirbc")
    parser.add_argument("--weights", help="`imagenet`, or a file; by default seeded weights")
    args = parser.parse_args()

    keras.utils.set_random_seed(0)
    images = np.random.default_rng(0).uniform(-1, 1, (8, 224, 224, 3)).astype(np.float32)
    model = keras.applications.MobileNetV2(
        input_tensor=keras.Input((224, 224, 3), batch_size=1),
        weights=args.weights,
        classifier_activation=None,
    )
    if not args.weights:
        # Untrained batch norms would let the signal die out, and every result would be the same.
        for layer in model.layers:
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.momentum = 0
        model(images[:1], training=True)

    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([image[None]] for image in images)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    args.folder.mkdir(parents=True, exist_ok=True)
    tflite = args.folder / "mobilenet_v2.tflite"
    tflite.write_bytes(converter.convert())

    # In its own process: it holds a copy of TensorFlow's libraries, which clash with those loaded.
    to_tosa = Path(sys.executable).with_name("tosa-converter-for-tflite")
    subprocess.run([to_tosa, tflite, "--bytecode", "-o", tflite.with_suffix(".mlirbc")], check=True)


if __name__ == "__main__":
    main()
