"""The peers, each as its users would write it. Times leave out imports and loading weights."""

import json
import sys
import time
import timeit
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmark.harness import THREADS, fashion_rows

INT8 = "ONNX Runtime in int8"


def softmax_objective(x: Any, labels: Any, weights: Any, intercepts: Any) -> float:
    """Mean log loss + ‖W‖² / (2Cn) at C = 1."""
    weights = weights.astype(np.float64)
    scores = x.astype(np.float64) @ weights + intercepts
    losses = np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(labels)), labels]
    return float(losses.mean() + (weights**2).sum() / (2 * len(labels)))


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


def backbone(name: str) -> Any:
    """From bytes of pictures × 224 × 224 × 3 to vectors of unit length."""
    import timm
    import torch
    from transformers import AutoModel

    class Backbone(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            if name == "resnet18":
                self.model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True, num_classes=0)
            else:
                self.model = AutoModel.from_pretrained("facebook/dinov2-small")
            self.mean, self.std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])

        def forward(self, pixels: Any) -> Any:
            out = self.model(((pixels.float() / 255 - self.mean) / self.std).permute(0, 3, 1, 2))
            if name != "resnet18":
                out = torch.cat([out.last_hidden_state[:, 0], out.last_hidden_state[:, 1:].mean(1)], 1)
            return torch.nn.functional.normalize(out)

    torch.set_num_threads(THREADS)
    return Backbone().eval().requires_grad_(False).to(memory_format=torch.channels_last)


def onnx_session(file: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    return onnxruntime.InferenceSession(file, options)


def quantise(file: Path) -> None:
    """Dynamic quantisation, with 7-bit weights by channel."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load(file)
    # The exporter's notes of shapes contradict those that the quantiser works out.
    del model.graph.value_info[:]
    rounded = file.with_stem(f"{file.stem}-int8")
    quantize_dynamic(model, rounded, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)


def runtime(name: str, library: str, scratch: Path) -> Any:
    """A function from an array of pictures to one of vectors."""
    if library == "PyTorch":
        import torch

        model = backbone(name)
        return torch.inference_mode()(lambda pixels: model(torch.from_numpy(pixels)).numpy())
    session = onnx_session(scratch / f"{name}{'-int8' if library == INT8 else ''}.onnx")
    return lambda pixels: session.run(None, {"pixels": pixels})[0]


def timed_vectors(run: Any, paths: list[Path], size: int) -> tuple[float, Any]:
    from PIL import Image

    started, vectors = time.perf_counter(), []
    for first in range(0, len(paths), size):
        pictures = [Image.open(path).convert("RGB") for path in paths[first : first + size]]
        vectors.append(run(np.stack([picture.resize((224, 224), Image.Resampling.BICUBIC) for picture in pictures])))
    return time.perf_counter() - started, np.concatenate(vectors)


def best_batches(name: str, dtype: str, folder: str, scratch: str) -> dict[str, int]:
    """Exports the network to ONNX, and finds each library's fastest batch size."""
    import torch

    example, paths = torch.zeros(2, 224, 224, 3, dtype=torch.uint8), sorted(Path(folder).rglob("*.jpg"))[:32]
    file, shapes = Path(scratch, f"{name}.onnx"), {"pixels": {0: "batch"}}
    torch.onnx.export(backbone(name), (example,), file, input_names=["pixels"], dynamic_shapes=shapes, verbose=False)

    def best(run: Any) -> int:
        timed_vectors(run, paths[:2], 2)
        return min([1, 8, 32], key=lambda size: timed_vectors(run, paths, size)[0])

    if dtype == "int8":
        quantise(file)
    libraries = [INT8] if dtype == "int8" else ["PyTorch", "ONNX Runtime"]
    return {library: best(runtime(name, library, Path(scratch))) for library in libraries}


def embed(name: str, library: str, batch_size: str, folder: str, scratch: str) -> dict[str, float]:
    paths = sorted(Path(folder).rglob("*.jpg"))
    seconds, vectors = timed_vectors(runtime(name, library, Path(scratch)), paths, int(batch_size))
    np.save(Path(scratch, "peer.npy"), vectors)
    return {"seconds": seconds}


def embed_texts(table: str, scratch: str) -> dict[str, float]:
    """Each library's seconds for the first column, sorted by length, at its best batch size."""
    import pandas as pd
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(THREADS)
    texts = list(pd.read_csv(table).iloc[:, 0])
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    file, example = Path(scratch, "minilm.onnx"), dict(model.tokenizer(texts[:2], padding=True, return_tensors="pt"))
    shapes = {name: {0: "batch", 1: "tokens"} for name in example}
    torch.onnx.export(model[0].auto_model.eval(), (), file, kwargs=example, dynamic_shapes=shapes, verbose=False)
    quantise(file)
    session = onnx_session(file.with_stem("minilm-int8"))

    def with_onnx(texts: list[str], batch_size: int) -> None:
        texts = sorted(texts, key=len)
        for first in range(0, len(texts), batch_size):
            tokens = model.tokenizer(texts[first : first + batch_size], padding=True, truncation=True)
            inputs = {name: np.array(values) for name, values in tokens.items()}
            sums = (session.run(None, inputs)[0] * inputs["attention_mask"][..., None]).sum(axis=1)
            sums /= np.linalg.norm(sums, axis=1, keepdims=True)

    def seconds(run: Any) -> float:
        def timed(texts: list[str], size: int) -> float:
            return timeit.timeit(lambda: run(texts, batch_size=size), number=1)

        best = min([8, 32, 128], key=lambda size: timed(texts[::4], size))
        return median(timed(texts, best) for _ in range(3))

    np.save(Path(scratch, "peer.npy"), model.encode(texts))
    return {"sentence-transformers": seconds(model.encode), INT8: seconds(with_onnx)}


def peak() -> dict[str, float]:
    """The best of several large products by NumPy's BLAS."""
    side, times = 3072, []
    square: Any = np.ones((side, side), np.float32)
    for _ in range(5):
        started = time.perf_counter()
        np.matmul(square, square)
        times.append(time.perf_counter() - started)
    return {"gflops": 2 * side**3 / min(times) / 1e9}


def own_hog() -> dict[str, float]:
    from sortal import embed

    pictures, started = (255 * fashion_rows("train")[0]).round().astype(np.uint8), time.perf_counter()
    embed(pictures.reshape(-1, 28, 28), features="hog", quiet=True)
    return {"seconds": time.perf_counter() - started}


def hog() -> dict[str, float]:
    """It holds the GIL, so each core gets a process."""
    from joblib import Parallel, delayed
    from skimage import feature

    def describe(pictures: Any) -> Any:
        return np.stack([feature.hog(picture, 9, (4, 4), (2, 2)) for picture in pictures])

    pictures = fashion_rows("train")[0].reshape(-1, 28, 28)
    with Parallel(THREADS) as parallel:
        parallel(delayed(describe)(part) for part in np.array_split(pictures[:8], 8))
        started = time.perf_counter()
        np.concatenate(parallel(delayed(describe)(part) for part in np.array_split(pictures, 8)))
    return {"seconds": time.perf_counter() - started}


def save_models(table: str, scratch: str) -> None:
    """For the scripts beside this file."""
    import pickle

    import pandas as pd
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from transformers import Dinov2ForImageClassification

    rows = pd.read_csv(table)
    fitted = make_pipeline(StandardScaler(), LogisticRegression()).fit(rows.drop(columns="classes"), rows["classes"])
    Path(scratch, "table.pickle").write_bytes(pickle.dumps(fitted))
    network = Dinov2ForImageClassification.from_pretrained("facebook/dinov2-small", num_labels=5)
    network.save_pretrained(Path(scratch, "photo"))


def train(path: str, batch_size: str) -> dict[str, float]:
    """Pictures a second for the layers of a stored model, with the better of PyTorch's two memory formats."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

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
    with FlopCounterMode(display=False) as counter:
        twin(pictures.permute(0, 2, 3, 1)).sum().backward()
    return {"rate": max(rates), "gflop": counter.get_total_flops() / len(labels) / 1e9}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with redirect_stdout(sys.stderr):
        result = globals()[sys.argv[1]](*sys.argv[2:])
    print(json.dumps(result))
