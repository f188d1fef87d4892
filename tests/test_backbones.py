"""Pretrained features against PyTorch's on the same pixels."""

import json
import shutil
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
import transformers
from conftest import CLOTHES, notice, picture_folder
from PIL import Image
from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
HALVES = ([0.5] * 3, [0.5] * 3)


def scenes():
    """Saves pictures with smooth and sharp parts, and returns them as Pillow resizes them."""
    random, resized = np.random.default_rng(0), []
    Path("scenes").mkdir()
    for at, size in enumerate([(224, 224), (500, 333), (64, 90)]):
        picture = Image.fromarray(random.integers(256, size=(9, 9, 3), dtype=np.uint8)).resize(size)
        picture.paste((250, 10, 30), (10, 20, 40, 60))
        picture.save(f"scenes/{at}.png")
        resized.append(np.asarray(picture.resize((224, 224), Image.Resampling.BICUBIC)))
    return np.stack(resized)


def torch_features(model, pixels, statistics):
    mean, std = map(torch.tensor, statistics)
    return features_of(model, ((torch.from_numpy(pixels) / 255 - mean) / std).permute(0, 3, 1, 2))


def features_of(model, inputs):
    with torch.inference_mode():
        out = model.float().eval()(inputs)
    if not torch.is_tensor(out):
        states = out.last_hidden_state
        out = states.mean((2, 3)) if states.ndim == 4 else torch.cat([states[:, 0], states[:, 1:].mean(1)], 1)
    return torch.nn.functional.normalize(out).numpy()


def assert_agree(sortal, features, model, statistics):
    expected = torch_features(model, scenes(), statistics)
    sortal("embed", "scenes", "--features", features, "-o", "vectors.npy")
    vectors = np.load("vectors.npy")
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert (vectors * expected).sum(axis=1).min() >= 0.9999
    # The first picture needs no resizing, so only rounding can differ.
    np.testing.assert_allclose(vectors[0], expected[0], atol=2e-5)


@pytest.mark.parametrize(
    ("features", "repository", "statistics"),
    [
        ("dinov2-small", "facebook/dinov2-small", IMAGENET),
        ("dinov2-base", "facebook/dinov2-base", IMAGENET),
        ("vit-base", "google/vit-base-patch16-224", HALVES),
        ("resnet18", "timm/resnet18.a1_in1k", IMAGENET),
        ("resnet50", "timm/resnet50.a1_in1k", IMAGENET),
        ("hf:microsoft/resnet-50", "microsoft/resnet-50", IMAGENET),
    ],
)
def test_published_weights(sortal, features, repository, statistics):
    if repository.startswith("timm/"):
        model = timm.create_model(f"hf-hub:{repository}", pretrained=True, num_classes=0)
    else:
        model = transformers.AutoModel.from_pretrained(repository)
    assert_agree(sortal, features, model, statistics)


def small_network(kind):
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3}
    config = {
        "dinov2": lambda: transformers.Dinov2Config(**sizes, image_size=140, patch_size=14),
        "vit": lambda: transformers.ViTConfig(**sizes, intermediate_size=50, patch_size=32, qkv_bias=False),
        "resnet": lambda: transformers.ResNetConfig(
            embedding_size=8, hidden_sizes=[8, 20], depths=[1, 2], layer_type="basic"
        ),
    }[kind]()
    model = transformers.AutoModel.from_config(config)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model


@pytest.mark.parametrize(
    ("kind", "precision"), [("dinov2", torch.float32), ("vit", torch.bfloat16), ("resnet", torch.float16)]
)
def test_a_local_folder_of_weights(sortal, kind, precision):
    model = small_network(kind).to(precision)
    model.save_pretrained("weights")
    assert_agree(sortal, "weights", model, HALVES if kind == "vit" else IMAGENET)


VIT = {"image_processor_type": "ViTImageProcessor"}
OWN = {"image_mean": [0.1, 0.5, 0.7], "image_std": [0.3, 0.6, 0.9]}


@pytest.mark.parametrize(
    ("kind", "preprocessor", "processor"),
    [
        ("vit", VIT | OWN, None),
        ("vit", VIT | {"image_mean": 0.2, "image_std": 2}, None),
        ("vit", VIT | OWN | {"do_normalize": False}, None),
        ("vit", VIT | {"do_rescale": False, "image_mean": [120, 110, 100], "image_std": 60}, None),
        ("vit", VIT | OWN | {"rescale_factor": 1 / 100}, None),
        ("vit", VIT | {"rescale_factor": 1 / 100, "do_normalize": False}, None),
        ("vit", VIT | {"rescale_factor": 1 / 100, "do_rescale": False, "do_normalize": False}, None),
        ("vit", VIT | {"image_mean": None, "do_normalize": None}, None),
        ("vit", None, {"image_processor": VIT | OWN}),
        ("vit", VIT | {"image_std": 3}, {"image_processor": VIT | {"image_mean": 0.1}}),
        ("vit", VIT | OWN, {"image_mean": 0.9}),
        ("vit", {"feature_extractor_type": "CLIPFeatureExtractor"}, None),
        ("dinov2", {}, None),
        ("resnet", {}, None),
    ],
)
def test_the_preprocessors_settings_are_those_of_transformers(sortal, kind, preprocessor, processor):
    model = small_network(kind)
    model.save_pretrained("weights")
    for name, settings in [("preprocessor", preprocessor), ("processor", processor)]:
        if settings is not None:
            Path(f"weights/{name}_config.json").write_text(json.dumps(settings))
    prepare = transformers.AutoImageProcessor.from_pretrained("weights")
    picture = Image.fromarray(scenes()[0])
    inputs = prepare(picture, do_resize=False, do_center_crop=False, return_tensors="pt").pixel_values
    sortal("embed", "scenes/0.png", "--features", "weights", "-o", "vectors.npy")
    np.testing.assert_allclose(np.load("vectors.npy"), features_of(model, inputs.float()), atol=2e-5)


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("preprocessor", {"image_mean": [0.5, 0.5]}, "image_mean is [0.5,0.5]"),
        ("preprocessor", {"image_std": "0.5"}, "image_std is"),
        ("preprocessor", {"image_mean": None}, "image_mean is null"),
        ("preprocessor", {"image_std": 0}, "standard deviation"),
        ("preprocessor", {"do_normalize": "no"}, "do_normalize is"),
        ("preprocessor", {"rescale_factor": 0}, "rescale_factor is"),
        ("preprocessor", {"image_processor_type": "OwnImageProcessor"}, "image_mean is missing"),
        ("preprocessor", [], "not a JSON object"),
        ("processor", {"image_processor": "vit"}, "not a JSON object"),
    ],
)
def test_a_setting_that_cannot_be_read_is_an_error(sortal, name, settings, cause):
    small_network("vit").save_pretrained("weights")
    Path(f"weights/{name}_config.json").write_text(json.dumps(settings))
    assert cause in sortal.fails("embed", picture_folder("pictures"), "--features", "weights", "-o", "out.npy")


@pytest.mark.parametrize("kind", ["CLIPModel", "CLIPVisionModelWithProjection", "CLIPVisionModel"])
def test_the_image_tower_of_clip(sortal, kind):
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "intermediate_size": 40, "num_hidden_layers": 2, "num_attention_heads": 3}
    config = transformers.CLIPConfig(text_config=sizes, vision_config=sizes, projection_dim=10)
    model = getattr(transformers, kind)(config if kind == "CLIPModel" else config.vision_config)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained("weights")
    tower = torch.nn.ModuleList([model])
    projection = getattr(model, "visual_projection", torch.nn.Identity())
    tower.forward = lambda pixels: projection(getattr(model, "vision_model", model)(pixels).pooler_output)
    assert_agree(sortal, "weights", tower, (OPENAI_CLIP_MEAN, OPENAI_CLIP_STD))


@pytest.mark.parametrize("is_published", [False, True])
def test_the_picture_tower_of_siglip(sortal, is_published):
    torch.manual_seed(0)
    if is_published:
        model = transformers.SiglipVisionModel.from_pretrained("google/siglip2-base-patch16-224")
    else:
        sizes = {"hidden_size": 24, "intermediate_size": 40, "num_hidden_layers": 2, "num_attention_heads": 3}
        model = transformers.SiglipVisionModel(transformers.SiglipVisionConfig(**sizes))
        model.save_pretrained("weights")
    tower = torch.nn.ModuleList([model])
    tower.forward = lambda pixels: model(pixels).pooler_output
    assert_agree(sortal, "siglip2" if is_published else "weights", tower, HALVES)


def test_int8_is_close_to_f32_and_makes_a_small_model(sortal):
    clothes = [CLOTHES / name for name in ["coat", "sneaker"]]
    for folder in clothes:
        Path("few", folder.name).mkdir(parents=True)
        for path in sorted(folder.iterdir())[:8]:
            Image.open(path).resize((96, 96)).save(Path("few", folder.name, path.name))
    for dtype in ["f32", "int8"]:
        sortal("embed", "few", "--dtype", dtype, "-o", f"{dtype}.npy")
    assert 0.99 <= (np.load("f32.npy") * np.load("int8.npy")).sum(axis=1).mean() < 0.99999
    trained = sortal.json("train", "few", "--model", "layers-logistic")
    assert trained["model"]["dtype"] == "int8" and Path("model.sortal").stat().st_size < 30e6
    first = next(Path("few/coat").iterdir())
    together = sortal.predict("few", "--threads", 1, "--no-cache").set_index("id")
    alone = sortal.predict(first, "--threads", 4, "--no-cache").set_index("id")
    pd.testing.assert_frame_equal(alone, together.loc[alone.index], check_exact=True)
    # Gradients pass through int8 and the middle layers.
    attacked = sortal.json("stress", "model.sortal", "few", "--only", "fgsm", "--epsilon", 0.05, "--limit", 4)
    assert attacked["tests"][0]["accuracy"] <= 0.75
    assert "only transformers" in sortal.fails("train", "few", "--features", "resnet18", "--dtype", "int8")


def test_the_best_effort_tries_siglip_only_if_there_is_time(sortal):
    folder = picture_folder("pictures", 8)
    for path in folder.rglob("*.png"):
        Image.open(path).resize((96, 96)).save(path)
    hurried = sortal.json("train", folder, "--effort", "best", "--time-limit", 1, "--threads", 2)
    assert "siglip2" in notice(hurried, "no-encoder") and hurried["model"]["features"] == ["dinov2-small"]
    assert not notice(sortal.json("train", folder, "--effort", "best"), "no-encoder")
    assert list(sortal.predict(folder).label) == ["across"] * 8 + ["upright"] * 8


def test_a_model_carries_its_backbone_and_no_thread_changes_a_result(sortal):
    small_network("dinov2").save_pretrained("weights")
    folder = picture_folder("pictures")
    sortal("train", folder, "--features", "weights", "--model", "logistic")
    shutil.rmtree("weights")
    together = sortal.predict(folder, "--threads", 1, env={"HF_HOME": "nowhere", "HF_HUB_OFFLINE": "1"})
    alone = sortal.predict(folder / "across/00.png", "--threads", 4)
    pd.testing.assert_frame_equal(alone, together[:1], check_exact=True)


def test_offline_with_nothing_cached_names_the_ways_out(sortal):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for setting in [{"HF_HUB_OFFLINE": "1"}, {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}]:
            folder = picture_folder(next(iter(setting)))
            message = sortal.fails("train", folder, env={"HF_HUB_CACHE": "empty", **setting})
            assert "facebook/dinov2-small" in message and "--features pixels" in message and "FOLDER" in message
    assert not Path("model.sortal").exists()


def test_weights_of_another_architecture_are_refused(sortal):
    Path("weights").mkdir()
    Path("weights/config.json").write_text('{"model_type": "gpt2"}')
    assert '"gpt2"' in sortal.fails("embed", picture_folder("pictures"), "--features", "weights", "-o", "out.npy")
