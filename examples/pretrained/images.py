"""`images.py microsoft/resnet-50`, or `google/vit-base-patch16-224`, classifies a photograph."""

import sys

import skimage.data
import torch
from timing import print_times
from transformers import AutoImageProcessor, AutoModelForImageClassification

name = sys.argv[1] if len(sys.argv) > 1 else "microsoft/resnet-50"
model = AutoModelForImageClassification.from_pretrained(name).eval()
pixels = AutoImageProcessor.from_pretrained(name)(skimage.data.chelsea(), return_tensors="pt")
live = torch.compile(model, backend="tenon", fullgraph=True)
frozen = torch.compile(model, backend="tenon", fullgraph=True, options={"freeze": True})

with torch.no_grad():
    theirs, *ours = (m(**pixels).logits[0].softmax(0).topk(5) for m in (model, live, frozen))
    for probability, index in zip(*ours[0], strict=True):
        print(f"{probability:8.3%}  {model.config.id2label[int(index)]}")
    if not all(torch.equal(top.indices, theirs.indices) for top in ours):
        sys.exit(f"error: PyTorch's top five are {theirs.indices}")
    print_times(
        eager=lambda: model(**pixels), tenon=lambda: live(**pixels), frozen=lambda: frozen(**pixels)
    )
