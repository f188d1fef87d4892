"""Adds a small model file, with its predictions, for each case that has none.

    python tests/stored/make.py

A stored file is never replaced: it stands for those that users have saved. For a new format or a new kind of model,
add a case with a new name.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

HERE = Path(__file__).resolve().parent
SORTAL = HERE.parents[1] / "target/release/sortal"
FAMILIES = "logistic perceptron linear-svm svm lda qda mixture naive-bayes gaussian-nb knn tree"
NUMBERS = "rows.csv --target y --ignore day,note,tags,picture"
WORDS = "rows.csv --target y --ignore size,weight,colour,day,tags,picture"
PICTURES = "rows.csv --target y --ignore size,weight,colour,day,note,tags"
TWO = "two.csv --target y --ignore day,note,tags,picture --model logistic"
CASES = {
    **{name: f"{NUMBERS} --model {name}" for name in FAMILIES.split()},
    "multinomial-nb": f"{WORDS} --model multinomial-nb",
    "bernoulli-nb": f"{WORDS} --model bernoulli-nb",
    "categorical-nb": f"{NUMBERS} --ignore size,weight --model categorical-nb",
    "forest": f"{NUMBERS} --model forest --set n_estimators=4",
    "boosting": "rows.csv --target y --ignore note,tags,picture --model boosting --set max_iter=4",
    "blend": "blend.csv --target y",
    "every-column": "rows.csv --target y --ignore tags,picture --model logistic --coverage 0.8 --max-error 0.3",
    "pca-ovo": f"{NUMBERS} --model linear-svm --pca 3 --whiten --multiclass ovo --calibration matrix",
    "lda-ovr": f"{NUMBERS} --model logistic --lda 2 --multiclass ovr --calibration vector --abstain-cost 0.2",
    "temperature": f"{NUMBERS} --model logistic --calibration temperature --class-weight balanced",
    "platt": f"{TWO} --calibration platt --positive a --min-recall 0.7",
    "beta": f"{TWO} --calibration beta --priors a=0.9,b=0.1",
    "isotonic": f"{TWO} --calibration isotonic --positive a --threshold 0.3",
    "several-labels": "rows.csv --target tags --label-separator | --ignore y,day,note,picture --model logistic",
    "sparse": "rows.svm --model logistic",
    "designed": f"{PICTURES} --features pixels,hog,edges,color,lbp --model logistic",
    "sift-words": f"{PICTURES} --features sift-words --model logistic",
    "pictures-and-columns": "rows.csv --target y --ignore day,note,tags --features pixels --model logistic",
    "dinov2": f"{PICTURES} --features dinov2 --model logistic",
    "resnet": f"{PICTURES} --features resnet --model logistic",
    "mlp": f"{NUMBERS} --model mlp --set hidden_layer_sizes=6 --adversarial 0.1",
    "cnn": f"{PICTURES} --model cnn --set channels=4,8 --set hidden_layer_sizes=4 --augment noise",
    "vit": f"{PICTURES} --model vit --set width=4 --set depth=1 --set heads=2",
    "finetune": f"{PICTURES} --features resnet --model finetune --set early_stopping=false --epochs 2",
    "clip": f"{PICTURES} --features clip --model logistic",
    "format-3-blend": "blend.csv --target y",
    "format-3-every-column": "rows.csv --target y --ignore tags --features pixels --model logistic --coverage 0.8",
    "format-3-folds": f"{NUMBERS} --model mlp --set hidden_layer_sizes=6 --set folds=2",
    "format-3-time": "two.csv --target y --ignore day,note,tags,picture,weight --time size --test-size 0 --model tree",
    "format-3-hedged": "two.csv --target y --ignore size,weight,colour,note,tags,picture --time day --keep day"
    " --model logistic",
    "format-3-concealed": "rows.csv --target y --ignore tags,picture --model logistic",
    "format-3-target-encoding": f"{NUMBERS} --model logistic --features target-encoding",
    "format-3-finetune": f"{PICTURES} --features dinov2 --model finetune --set early_stopping=false --epochs 2",
    **{name: f"{NUMBERS} --model {name}" for name in ["encoded-logistic", "additive-logistic"]},
    "random-boosting": f"{NUMBERS} --model random-boosting --set max_iter=4",
    "embedded-mlp": f"{NUMBERS} --model embedded-mlp --set hidden_layer_sizes=6 --set folds=2",
    "encoder-logistic": f"{WORDS} --features tfidf,bert --model encoder-logistic --dtype int8",
    "encoder-svm": f"{WORDS} --features bert --model encoder-svm --dtype f32",
    "layers-logistic": f"{PICTURES} --features deep,siglip --model layers-logistic --dtype int8",
    "format-3-text-finetune": f"{WORDS} --features bert --model finetune --set early_stopping=false --epochs 2",
}
VOCABULARY = "[PAD] [UNK] [CLS] [SEP] [MASK] red green blue fast slow cheap"


def write_rows(folder, name, rows, random):
    y = random.integers(3, size=rows)
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(y * 3000 + random.integers(9000, size=rows), unit="h")
    words = ["red", "green", "blue", "fast", "slow", "cheap"]
    table = pd.DataFrame(
        {
            "size": (y + random.normal(size=rows)).round(2),
            "weight": np.where(random.random(rows) < 0.1, np.nan, (y % 2 + random.normal(size=rows)).round(2)),
            "colour": [words[(label + (random.random() < 0.3)) % 3] for label in y],
            "day": days.strftime("%d/%m/%Y %H:%M"),
            "note": [" ".join([words[label], *random.choice(words, 3)]) for label in y],
            "tags": [["p", "q", "p|q"][label] for label in y],
            "picture": [f"pictures/{name}-{at}.png" for at in range(rows)],
            "y": np.array(list("abc"))[y],
        }
    )
    (folder / "pictures").mkdir(exist_ok=True)
    for path, label in zip(table.picture, y, strict=True):
        pixels = random.integers(120, size=(8, 8, 3), dtype=np.uint8)
        pixels[2 * label, :, label] += 120
        Image.fromarray(pixels).save(folder / path)
    table.to_csv(folder / f"{name}.csv", index=False)
    sparse = [" ".join(f"{at}:2" for at in sorted({label, *random.integers(3, 900, 6)})) for label in y]
    (folder / f"{name}.svm").write_text("".join(f"{label} {row}\n" for label, row in zip(y, sparse, strict=True)))
    return table


def write_training_data(folder):
    import torch
    import transformers

    random = np.random.default_rng(0)
    write_rows(folder, "rows", 90, random).query("y != 'c'").to_csv(folder / "two.csv", index=False)
    # A wave in one pair of columns and a rule on a category: no one model is best at both.
    size, weight, colour = *random.normal(size=(2, 1200)).round(2), random.integers(12, size=1200)
    odds = 3 * np.sin(2 * (size + weight)) + 3 * (colour % 2 - 0.5) * np.sign(size)
    blend = {"size": size, "weight": weight, "colour": [f"c{code}" for code in colour]}
    pd.DataFrame(blend).assign(y=odds + random.logistic(size=1200) > 0).to_csv(folder / "blend.csv", index=False)
    torch.manual_seed(0)
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 16, "image_size": 32}
    resnet = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1], layer_type="basic")
    clip = transformers.CLIPVisionConfig(**sizes, intermediate_size=4)
    for name, config in [("dinov2", transformers.Dinov2Config(**sizes)), ("resnet", resnet), ("clip", clip)]:
        transformers.AutoModel.from_config(config).save_pretrained(folder / name)
    tokens = {token: at for at, token in enumerate(VOCABULARY.split())}
    transformers.BertTokenizer(vocab=tokens).save_pretrained(folder / "bert")
    deep = {"hidden_size": 8, "num_hidden_layers": 4, "num_attention_heads": 2, "initializer_range": 0.3}
    for name, config in [
        ("bert", transformers.BertConfig(**deep, vocab_size=11, intermediate_size=8, max_position_embeddings=16)),
        ("deep", transformers.Dinov2Config(**sizes | deep, mlp_ratio=1)),
        ("siglip", transformers.SiglipVisionConfig(**sizes, intermediate_size=4)),
    ]:
        transformers.AutoModel.from_config(config).save_pretrained(folder / name)


def new_rows(name):
    return "new.svm" if name == "sparse" else "new.csv"


def main():
    if not (HERE / "new.csv").exists():
        write_rows(HERE, "new", 6, np.random.default_rng(1))
    with tempfile.TemporaryDirectory() as folder:
        write_training_data(Path(folder))
        for name, arguments in CASES.items():
            model = HERE / f"{name}.sortal"
            if model.exists():
                continue
            subprocess.run(
                [SORTAL, "train", *arguments.split(), "--json"], cwd=folder, check=True, stdout=subprocess.DEVNULL
            )
            model.write_bytes(Path(folder, "model.sortal").read_bytes())
            printed = subprocess.check_output([SORTAL, "predict", model, new_rows(name), "--json"], cwd=HERE)
            model.with_suffix(".json").write_text(json.dumps(json.loads(printed)) + "\n")


if __name__ == "__main__":
    main()
