"""What a user of PyTorch runs to label a photo: predict_photo.py FOLDER PHOTO"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import Dinov2ForImageClassification

model = Dinov2ForImageClassification.from_pretrained(Path(sys.argv[1], "photo")).eval()
pixels = torch.from_numpy(np.array(Image.open(sys.argv[2]).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC)))
mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
with torch.inference_mode():
    print(json.dumps(model(((pixels / 255 - mean) / std).permute(2, 0, 1)[None]).logits.softmax(1).tolist()))
