"""Prints what transformers' OWL-ViT makes of a picture and some phrases: PICTURE PHRASE..."""

import json
import sys

import torch
from PIL import Image
from transformers import OwlViTForObjectDetection, OwlViTProcessor

NAME = "google/owlvit-base-patch32"
inputs = OwlViTProcessor.from_pretrained(NAME)(text=[sys.argv[2:]], images=Image.open(sys.argv[1]), return_tensors="pt")
with torch.inference_mode():
    outputs = OwlViTForObjectDetection.from_pretrained(NAME).eval()(**inputs)
print(json.dumps({"logits": outputs.logits[0].T.tolist(), "boxes": outputs.pred_boxes[0].tolist()}))
