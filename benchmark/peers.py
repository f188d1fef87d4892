"""The peers, each as its users would write it. Times leave out imports and loading weights."""

import json
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.harness import THREADS, fashion_rows


def softmax_objective(x: Any, labels: Any, weights: Any, intercepts: Any) -> float:
    """Mean log loss + ‖W‖² / (2Cn) at C = 1."""
    weights = weights.astype(np.float64)
    scores = x.astype(np.float64) @ weights + intercepts
    losses = np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(labels)), labels]
    return float(losses.mean() + (weights**2).sum() / (2 * len(labels)))


def softmax(library: str) -> dict[str, float]:
    if library == "intel":
        from sklearnex import patch_sklearn

        patch_sklearn(verbose=False)
    from sklearn.linear_model import LogisticRegression

    x, labels = fashion_rows("train")
    started = time.perf_counter()
    model = LogisticRegression(C=1, max_iter=1000).fit(x, labels)
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "objective": softmax_objective(x, labels, model.coef_.T, model.intercept_)}


def default_accuracies(folder: str, target: str) -> dict[str, float]:
    """The better of raw and standardised columns, where a model takes both."""
    import pandas as pd
    from sklearn import discriminant_analysis, ensemble, linear_model, naive_bayes, neighbors, svm, tree
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    train, test = (pd.read_csv(Path(folder, f"{part}.csv")) for part in ["train", "test"])
    models = {
        "logistic": linear_model.LogisticRegression(),
        "perceptron": linear_model.Perceptron(),
        "linear-svm": svm.LinearSVC(),
        "svm": svm.SVC(),
        "lda": discriminant_analysis.LinearDiscriminantAnalysis(),
        "qda": discriminant_analysis.QuadraticDiscriminantAnalysis(),
        # scikit-learn's default mixture has one component, which is QDA.
        "mixture": discriminant_analysis.QuadraticDiscriminantAnalysis(),
        "naive-bayes": naive_bayes.GaussianNB(),
        "gaussian-nb": naive_bayes.GaussianNB(),
        "multinomial-nb": naive_bayes.MultinomialNB(),
        "bernoulli-nb": naive_bayes.BernoulliNB(),
        "categorical-nb": naive_bayes.CategoricalNB(min_categories=256),
        "knn": neighbors.KNeighborsClassifier(),
        "tree": tree.DecisionTreeClassifier(random_state=0),
        "forest": ensemble.RandomForestClassifier(random_state=0),
        "boosting": ensemble.HistGradientBoostingClassifier(),
    }

    def accuracy(model: Any) -> float:
        return float(
            model.fit(train.drop(columns=target), train[target]).score(test.drop(columns=target), test[target])
        )

    def forms(name: str, model: Any) -> list[Any]:
        return (
            [model] if name in ["multinomial-nb", "categorical-nb"] else [model, make_pipeline(StandardScaler(), model)]
        )

    return {name: max(map(accuracy, forms(name, model))) for name, model in models.items()}


def embed(folder: str, output: str, batch_size: str) -> dict[str, float]:
    import torch
    from PIL import Image
    from transformers import AutoModel

    torch.set_num_threads(THREADS)
    model = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    paths, size, vectors = sorted(Path(folder).rglob("*.jpg")), int(batch_size), []
    started = time.perf_counter()
    with torch.inference_mode():
        for first in range(0, len(paths), size):
            pictures = [Image.open(path).convert("RGB") for path in paths[first : first + size]]
            pixels = np.stack([picture.resize((224, 224), Image.Resampling.BICUBIC) for picture in pictures])
            tokens = model(((torch.from_numpy(pixels) / 255 - mean) / std).permute(0, 3, 1, 2)).last_hidden_state
            vectors.append(torch.nn.functional.normalize(torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)))
    np.save(output, torch.cat(vectors).numpy())
    return {"seconds": time.perf_counter() - started}


def train(path: str, batch_size: str) -> dict[str, float]:
    """Pictures a second for the layers of a stored model, with the better of PyTorch's two memory formats."""
    import torch

    from benchmark.twins import Twin

    torch.set_num_threads(THREADS)
    rates = []
    for layout in [torch.channels_last, torch.contiguous_format]:
        twin = Twin(Path(path)).train()
        optimiser, labels = torch.optim.AdamW(twin.parameters(), 1e-6, fused=True), torch.arange(int(batch_size)) % 2
        pictures = torch.rand(len(labels), *twin.input).permute(0, 3, 1, 2).contiguous(memory_format=layout)
        ends = [time.perf_counter()]
        while len(ends) < 4 or ends[-1] - ends[1] < 3:
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(twin(pictures.permute(0, 2, 3, 1)), labels).backward()
            optimiser.step()
            ends.append(time.perf_counter())
        rates.append(len(labels) * (len(ends) - 2) / (ends[-1] - ends[1]))
    return {"rate": max(rates)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
