"""The leanest that a user of PyTorch runs to label a photo, from a traced model: predict_photo.py FOLDER PHOTO"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

pixels = np.array(Image.open(sys.argv[2]).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC))
with torch.inference_mode():
    scores = torch.jit.load(Path(sys.argv[1], "photo.pt"))(torch.from_numpy(pixels)[None])
print(json.dumps(scores.softmax(1).tolist()))
