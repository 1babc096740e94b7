"""Classifies a photograph with the pretrained microsoft/resnet-50, by Tenon and by JAX."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import skimage.data
from huggingface_hub import hf_hub_download
from jax import Array, lax
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import tenon

MODEL = "microsoft/resnet-50"
SIZE, CROP = 224, 0.875
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def resnet(weights: dict[str, Array], depths: list[int]) -> Callable[[Array], Array]:
    """From an NHWC image to class probabilities. `weights` are named as in the checkpoint."""

    def conv_bn(x: Array, name: str, stride: int = 1) -> Array:
        kernel = weights[f"{name}.convolution.weight"]
        padding = [(kernel.shape[-1] // 2,) * 2] * 2
        x = lax.conv_general_dilated(
            x, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "OIHW", "NHWC")
        )
        scale, bias, mean, variance = (
            weights[f"{name}.normalization.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        return (x - mean) * (scale * lax.rsqrt(variance + 1e-5)) + bias

    def bottleneck(x: Array, name: str, stride: int, project: bool) -> Array:
        y = jax.nn.relu(conv_bn(x, f"{name}.layer.0"))
        y = jax.nn.relu(conv_bn(y, f"{name}.layer.1", stride))
        y = conv_bn(y, f"{name}.layer.2")
        return jax.nn.relu(y + (conv_bn(x, f"{name}.shortcut", stride) if project else x))

    def classify(image: Array) -> Array:
        x = jax.nn.relu(conv_bn(image, "resnet.embedder.embedder", 2))
        padding = [(0, 0), (1, 1), (1, 1), (0, 0)]
        x = lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding)
        for stage, depth in enumerate(depths):
            for layer in range(depth):
                stride = 2 if stage > 0 and layer == 0 else 1
                name = f"resnet.encoder.stages.{stage}.layers.{layer}"
                x = bottleneck(x, name, stride, project=layer == 0)
        logits = x.mean((1, 2)) @ weights["classifier.1.weight"].T + weights["classifier.1.bias"]
        return jax.nn.softmax(logits[0])

    return classify


def prepare(photograph: Image.Image) -> np.ndarray:
    """The model's own preprocessing: scale, crop the centre and normalise."""
    side = round(SIZE / CROP)
    upright = ImageOps.exif_transpose(photograph).convert("RGB")
    square = ImageOps.fit(upright, (side, side), Image.Resampling.BICUBIC)
    pixels = np.asarray(ImageOps.crop(square, (side - SIZE) // 2)) / 255
    return np.asarray((pixels[None] - MEAN) / DEVIATION, np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path, help="default: scikit-image's cat")
    path = parser.parse_args().image
    try:
        image = prepare(Image.open(path) if path else Image.fromarray(skimage.data.chelsea()))
    except OSError as error:
        sys.exit(f"error: {error}")

    config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())
    weights = jax.device_put(load_file(hf_hub_download(MODEL, "model.safetensors")))
    model = resnet(weights, config["depths"])
    ours, theirs = tenon.jit(model)(image), np.asarray(jax.jit(model)(image))

    top, expected = (np.argsort(-probabilities)[:5] for probabilities in (ours, theirs))
    print(f"{'Tenon':>8} {'JAX':>8}")
    for index in top:
        print(f"{ours[index]:8.3%} {theirs[index]:8.3%}  {config['id2label'][str(index)]}")
    if not np.array_equal(top, expected):
        sys.exit(f"error: the top five classes are {top} by Tenon and {expected} by JAX")
    print("Tenon and JAX agree on the top five.")


if __name__ == "__main__":
    main()
