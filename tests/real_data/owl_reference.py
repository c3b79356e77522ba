"""Prints what transformers' OWL-ViT makes of a picture and some phrases: MODEL PICTURE PHRASE..."""

import json
import sys

import torch
from PIL import Image
from transformers import OwlViTForObjectDetection, OwlViTProcessor

name, picture, *phrases = sys.argv[1:]
inputs = OwlViTProcessor.from_pretrained(name)(text=[phrases], images=Image.open(picture), return_tensors="pt")
with torch.inference_mode():
    outputs = OwlViTForObjectDetection.from_pretrained(name).eval()(**inputs)
print(json.dumps({"logits": outputs.logits[0].T.tolist(), "boxes": outputs.pred_boxes[0].tolist()}))
