"""Pretrained text encoders against PyTorch's, and in every command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from conftest import ROOT, notice, save, value
from sklearn.metrics import roc_auc_score
from test_serve import CSV, ask

MESSAGES = ROOT / "examples/messages.csv"
PUBLISHED = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "minilm-multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
SCRIPTS = [
    "Héllo, Wörld! naïve café",
    "İstanbul ıI ß ẞ ǅ",
    "ΟΔΟΣ Ελλάδα ς",
    "Привет, мир! ёж",
    "中文分词，测试。",
    "日本語のテキスト ｶﾀｶﾅ ガ",
    "한국어 문장입니다",
    "مرحبا بالعالم ١٢٣",
    "שָׁלוֹם עולם",
    "नमस्ते दुनिया क़",
    "สวัสดีครับ น้ำ",
    "Tiếng Việt có dấu",
    "தமிழ் বাংলা ქართული አማርኛ",
    "👍🏽 great 👨\u200d👩\u200d👧 🇫🇷 ❤️😀😀",
    "a\u200bc\ufffd d\u00a0e\tf\n\ng  h",
    "$5+3=8^2 `a` ~|“q”—…€©",
    "ﬁ ½ ² ＡＢＣ ™",
    "x" * 120,
]
WORDS = ["red", "green", "blue", "fast", "slow", "cheap", "a", "car", "boat", "1", "2", "b", "png", "."]


def small_encoder(kind, folder="weights"):
    """Saves random weights that read up to 14 words at a time."""
    torch.manual_seed(0)
    tokens = {token: at for at, token in enumerate(["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
    sizes = {"vocab_size": len(tokens), "max_position_embeddings": 18 if "roberta" in kind else 16, "pad_token_id": 1}
    sizes |= {"hidden_size": 24, "num_hidden_layers": 3, "num_attention_heads": 3}
    sizes["hidden_dim" if kind == "distilbert" else "intermediate_size"] = 40
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes))
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    transformers.BertTokenizer(vocab=tokens).save_pretrained(folder)
    return str(folder)


def torch_vectors(source, texts):
    tokeniser, model = (
        transformers.AutoTokenizer.from_pretrained(source),
        transformers.AutoModel.from_pretrained(source),
    )
    with torch.inference_mode():
        states = [model(torch.tensor([tokeniser(text).input_ids])).last_hidden_state[0] for text in texts]
    return torch.nn.functional.normalize(torch.stack([tokens.mean(0) for tokens in states])).numpy()


def embed(sortal, texts, features, *options):
    pd.DataFrame({"text": texts}).to_parquet("texts.parquet")
    sortal("embed", "texts.parquet", "--features", features, "--no-cache", "-o", "vectors.npy", *options)
    return np.load("vectors.npy")


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_encoders_read_every_script_as_pytorch_does(sortal, name):
    texts = [*SCRIPTS, *pd.read_csv(MESSAGES).message[:20]]
    expected = torch_vectors(PUBLISHED[name], texts)
    # One wrong token would move a vector a thousand times as far.
    np.testing.assert_allclose(embed(sortal, texts, name), expected, atol=1e-5)
    assert 0.99 <= (embed(sortal, texts, name, "--dtype", "int8") * expected).sum(axis=1).mean() < 0.99999


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "xlm-roberta"])
def test_a_local_folder_of_weights(sortal, kind):
    texts = ["a red car", "a cheap slow green boat", "zebra", "Fast blue"]
    weights = small_encoder(kind)
    np.testing.assert_allclose(embed(sortal, texts, weights), torch_vectors(weights, texts), atol=1e-5)


def test_a_long_text_is_the_mean_of_at_most_four_windows(sortal):
    weights, parts = small_encoder("bert"), [f"{word} " * 14 for word in WORDS[:7]]
    means = [torch_vectors(weights, windows).mean(axis=0) for windows in [parts[:3], parts[::2]]]
    vectors = embed(sortal, ["".join(parts[:3]), "".join(parts)], weights)
    np.testing.assert_allclose(vectors, means / np.linalg.norm(means, axis=1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize("dtype", ["f32", "int8"])
def test_odd_texts_get_a_vector_that_no_batch_or_thread_changes(sortal, dtype):
    odd = ["", " ", "\0", "[SEP] [CLS]", "é" * 3_000_000, "word " * 1_000_000, "\u0301" * 500]
    texts = [*odd, *SCRIPTS]
    together = embed(sortal, texts, "minilm", "--dtype", dtype, "--threads", 1)
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(
        embed(sortal, texts[::-2], "minilm", "--dtype", dtype, "--threads", 3), together[::-2]
    )


def features(trained):
    return " ".join(trained["model"]["features"])


def test_the_default_knows_words_that_training_lacked_and_works_in_every_command(sortal, start):
    trained = sortal.json("train", MESSAGES, "--target", "team")
    plain = sortal.json("train", MESSAGES, "--target", "team", "--features", "tfidf", "-o", "plain.sortal")
    assert "minilm" in features(trained) and "minilm" not in features(plain)
    assert value(trained, "log_loss") < value(plain, "log_loss")
    new = save(pd.DataFrame({"message": ["my bill shows extra fees", "the courier lost my shipment"]}), "new.csv")
    offline = {"HF_HOME": "nowhere", "HF_HUB_OFFLINE": "1"}
    predicted = sortal.json("predict", "model.sortal", new, env=offline)
    assert [row["label"] for row in predicted] == ["billing", "delivery"]
    assert ask(start("serve", "model.sortal"), Path(new).read_bytes(), CSV) == (200, predicted)
    [reason] = sortal.json("explain", "model.sortal", new)[1]["reasons"]
    assert max(reason["texts"][0]["runs"], key=lambda run: run[1])[0] in ["courier", "shipment"]
    assert sortal.json("stress", "model.sortal", MESSAGES, "--limit", 20)["tests"]
    recipes = [f"Simmer the {food} for {at} minutes" for at in range(2, 22) for food in ["onions", "lentils", "rice"]]
    other = save(pd.DataFrame({"message": recipes}), "other.csv")
    assert sortal.json("shift", "model.sortal", other, status=1)["covariate"]["p_value"] < 0.01
    assert (sortal.predict(other).status == "unfamiliar").mean() > 0.9


def test_offline_it_goes_on_with_terms_and_says_so(sortal):
    offline = {"HF_HUB_CACHE": "empty", "HF_HUB_OFFLINE": "1"}
    trained = sortal.json("train", MESSAGES, "--target", "team", env=offline)
    assert "could not be downloaded" in notice(trained, "no-encoder") and "minilm" not in features(trained)
    assert "all-MiniLM-L6-v2" in sortal.fails(
        "train", MESSAGES, "--target", "team", "--features", "minilm", env=offline
    )


def test_a_model_of_the_encoder_gets_one_even_where_it_does_not_help(sortal):
    options = [save(ordered_pairs(60).assign(size=lambda rows: rows.y + rows.index % 3)), "--target", "y"]
    assert "minilm" in features(sortal.json("train", *options, "--model", "encoder-logistic"))
    offline = {"HF_HUB_CACHE": "empty", "HF_HUB_OFFLINE": "1"}
    assert "MiniLM" in sortal.fails("train", *options, "--model", "encoder-logistic", env=offline)


def test_other_languages_get_the_multilingual_encoder(sortal):
    nouns = {
        "animal": "собака кошка лошадь корова овца свинья медведь волк лиса заяц тигр лев слон обезьяна олень",
        "food": "хлеб сыр молоко масло суп каша яблоко картофель рис сахар торт салат колбаса йогурт печенье",
    }
    rows = [(f"Это {noun} на фотографии", label) for label, own in nouns.items() for noun in own.split()]
    trained = sortal.json("train", save(pd.DataFrame(rows, columns=["text", "y"])), "--target", "y")
    assert "minilm-multilingual" in features(trained) and value(trained, "accuracy") >= 0.85


def test_evaluate_scores_classes_that_the_model_lacks(sortal):
    rows = pd.read_csv(MESSAGES)
    sortal("train", save(rows[rows.team != "delivery"][::2]), "--target", "team")
    new = rows[1::2]
    found = sortal.json("evaluate", "model.sortal", save(new, "new.csv"))["unknown_classes"]
    predicted, is_unknown = sortal.predict("new.csv"), (new.team == "delivery").to_numpy()
    assert found["rows"] == is_unknown.sum()
    assert found["unfamiliar"]["value"] == pytest.approx((predicted.status[is_unknown] == "unfamiliar").mean())
    assert found["roc_auc"] == pytest.approx(roc_auc_score(is_unknown, predicted.novelty), abs=0.01)
    assert found["roc_auc"] > 0.75


def ordered_pairs(rows, seed=0):
    """The class is which of two words comes first."""
    random = np.random.default_rng(seed)
    first = random.integers(2, size=rows)
    pairs = [["red", "blue"], ["blue", "red"]]
    texts = [" ".join([*pairs[at], *random.choice(WORDS[3:9], 8)]) for at in first]
    return pd.DataFrame({"text": texts, "y": first})


def test_fine_tuning_learns_what_the_frozen_encoder_misses(sortal):
    options = [save(ordered_pairs(600)), "--target", "y", "--features", small_encoder("bert")]
    frozen = sortal.json("train", *options, "--model", "logistic")
    tuned = sortal.json("train", *options, "--model", "finetune", "--epochs", 30, "--set", "learning_rate=0.02")
    assert tuned["model"]["network"]["stopping_rows"] == 0 and value(tuned, "log_loss") < value(frozen, "log_loss")
    assert value(sortal.json("evaluate", "model.sortal", save(ordered_pairs(200, 1), "new.csv")), "accuracy") > 0.97


def test_only_the_best_effort_tries_fine_tuning_and_keeps_none_that_learned_noise(sortal):
    rows = ordered_pairs(700).assign(y=ordered_pairs(700, 1).y)
    options = ["train", save(rows), "--target", "y", "--features", small_encoder("bert")]
    assert not notice(sortal.json(*options), "kept-frozen")
    assert "Fine-tuning was tried" in notice(sortal.json(*options, "--effort", "best"), "kept-frozen")


def test_copies_of_a_text_stay_on_one_side_without_terms_too(sortal):
    rows = ordered_pairs(300)
    rows = rows.assign(text=rows.text.str.split().str[2:7].str.join(" ")).drop_duplicates("text")
    twice = save(pd.concat([rows, rows[:150]]))
    trained = sortal.json("train", twice, "--target", "y", "--features", small_encoder("bert"), "--model", "knn")
    assert notice(trained, "duplicates") and value(trained, "accuracy") < 0.65
