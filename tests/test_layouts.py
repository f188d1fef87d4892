"""Data sets as people download them, and whether their classes make sense."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import blobs, notice, picture_folder, probabilities, save, value
from test_values import QUICK, TABLE, kinds, same_model

PIXELS = ["--features", "pixels", "--model", "logistic", "--set", "C=1"]
CLASSES = ["across", "upright"]


def flat(folder, seed=0, per_class=20):
    """Pictures in one folder under numbers, and a table of their ids and labels."""
    source = picture_folder(f"sorted-{seed}", per_class, seed)
    paths = sorted(source.rglob("*.png"))
    Path(folder).mkdir(parents=True)
    for number, path in enumerate(paths):
        shutil.copy(path, Path(folder, f"{number + 100}.png"))
    return pd.DataFrame({"id": range(100, 100 + len(paths)), "label": [path.parent.name for path in paths]})


def check_as_sorted(sortal, *arguments):
    """The model is that of the same pictures in class folders."""
    sortal("train", "sorted-0", *PIXELS, "-o", "sorted.sortal")
    result = sortal.json("train", *arguments, *PIXELS)
    expected = probabilities(sortal.predict("sorted-0", model="sorted.sortal"))
    np.testing.assert_allclose(probabilities(sortal.predict("sorted-0")), expected, atol=1e-6)
    assert result["classes"] == CLASSES
    return result


@pytest.mark.parametrize("ending", ["", ".png"])
def test_kaggles_table_of_ids_beside_a_folder(sortal, ending):
    labels, held_out = flat("kaggle/train_images"), flat("kaggle/test_images", seed=1)
    save(labels.assign(id=labels.id.astype(str) + ending), "kaggle/train.csv")
    save(held_out[["id"]].astype(str) + ending, "kaggle/test.csv")
    assert '"train_images"' in notice(
        check_as_sorted(sortal, "kaggle/train.csv", "--target", "label"), "found-pictures"
    )
    expected = probabilities(sortal.predict("kaggle/test_images"))
    np.testing.assert_array_equal(probabilities(sortal.predict("kaggle/test.csv")), expected)
    assert '"test_images"' in notice(check_as_sorted(sortal, "kaggle"), "unused-folder")
    assert '"test_images"' in notice(check_as_sorted(sortal, "kaggle", "--labels", "kaggle/train.csv"), "unused-folder")
    check_as_sorted(sortal, "kaggle/train_images", "--labels", "kaggle/train.csv")


def test_ids_that_fit_two_folders_are_asked_about_and_others_name_no_pictures(sortal):
    labels = flat("photos")
    shutil.copytree("photos", "masks")
    assert '"masks" and "photos"' in sortal.fails("train", save(labels, "rows.csv"), "--target", "label")
    Path("masks").rename("frames")
    shutil.rmtree("photos")
    unrelated = sortal.json("train", save(TABLE[:40].assign(id=labels.id)), *QUICK)
    assert set(kinds(unrelated).values()) == {"number"}


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl"])
def test_hugging_faces_folders(sortal, name):
    for part, seed in [("train", 0), ("test", 1)]:
        labels = flat(f"set/{part}", seed)
        table = pd.DataFrame({"file_name": labels.id.astype(str) + ".png", "caption": "a bar", "label": labels.label})
        path = f"set/{part}/{name}"
        table.to_csv(path, index=False) if "csv" in name else table.to_json(path, orient="records", lines=True)
    check_as_sorted(sortal, "set/train")
    result = sortal.json("train", "set", *PIXELS)
    assert (result["rows"]["train"], result["rows"]["test"], value(result, "accuracy")) == (40, 40, 1)
    assert sortal.json("evaluate", "model.sortal", "set")["rows"]["test"] == 40


def test_a_file_of_labels_for_some_of_a_folder(sortal):
    labels = flat("pile/day 1").assign(patient=np.arange(40) % 10)
    some = labels.assign(id=[f"day 1\\{id}.png" for id in labels.id])[2:].sample(frac=1, random_state=0)
    some = pd.concat([some, some[:1], some[:1].assign(id="gone.png")])
    result = sortal.json("train", "pile", "--labels", save(some), "--group", "patient", *PIXELS)
    assert result["rows"]["fitted"] <= 38 and result["split"]["column"] == "patient"
    assert "2 files" in notice(result, "missing-labels") and "gone.png" in notice(result, "other-files")
    assert list(sortal.predict("pile").label) == list(labels.label)

    assert "has another label on line 2" in sortal.fails(
        "train", "pile", "--labels", save(pd.concat([some, some[:1].assign(label="x")]))
    )
    assert "no id names exactly one file" in sortal.fails(
        "train", "pile", "--labels", save(labels.assign(id=labels.id + 900))
    )
    labels[["id", "label"]].to_csv("bare.csv", header=False, index=False)
    assert "no header" in sortal.fails("train", "pile", "--labels", "bare.csv")


def test_a_file_of_labels_for_texts(sortal):
    Path("notes").mkdir()
    for at in range(40):
        Path("notes", f"{at}.txt").write_text(f"the parcel was {'late and cold' if at % 2 else 'fine and warm'} {at}")
    labels = save(pd.DataFrame({"id": [f"{at}.txt" for at in range(30)], "label": ["good", "bad"] * 15}))
    sortal("train", "notes", "--labels", labels, *QUICK[2:])
    assert list(sortal.predict("notes/38.txt", "notes/39.txt").label) == ["good", "bad"]


def test_a_file_of_labels_for_a_table(sortal):
    rows, expected = TABLE.drop(columns="y"), value(sortal.json("train", save(TABLE[:150]), *QUICK), "log_loss")
    numbered = pd.DataFrame({"id": range(1, 151), "label": TABLE.y[:150]})[::-1]
    keyed = pd.DataFrame({"site": [f"s{at:03}" for at in range(150)], "state": TABLE.y[:150]})[::-1]
    # A column of old labels in the table is no feature.
    for table, labels in [
        (rows.assign(label=TABLE.y), numbered),
        (rows.assign(site=[f"s{at:03}" for at in range(200)]), keyed),
    ]:
        result = sortal.json("train", save(table), "--labels", save(labels, "labels.csv"), *QUICK[2:])
        assert value(result, "log_loss") == expected and "50 rows" in notice(result, "missing-labels")
        assert sortal.json("evaluate", "model.sortal", "train.csv", "--labels", "labels.csv")["rows"]["test"] == 150


def embedded(name, seed, labels=None):
    paths = sorted(picture_folder(f"sorted-{seed}", seed=seed).rglob("*.png"))
    features = {"image": {"_type": "Image"}, "label": {"names": CLASSES[::-1], "_type": "ClassLabel"}}
    table = pa.table(
        {
            "image": [{"bytes": path.read_bytes(), "path": path.name if seed else None} for path in paths],
            "label": labels or [CLASSES[::-1].index(path.parent.name) for path in paths],
        },
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, name, row_group_size=7)
    return table


def test_parquet_with_pictures_and_class_names(sortal):
    table = embedded("hub/data/train-00000-of-00001.parquet", 0)
    check_as_sorted(sortal, "hub/data/train-00000-of-00001.parquet", "--target", "label")
    pq.write_table(
        pa.table({"image": table["image"].combine_chunks().field("bytes"), "label": table["label"]}), "bare.parquet"
    )
    assert value(sortal.json("evaluate", "model.sortal", "bare.parquet"), "accuracy") == 1
    assert value(sortal.json("evaluate", "sorted.sortal", "hub", "--target", "label"), "accuracy") == 1

    embedded("hub/data/validation-00000-of-00001.parquet", 1)
    embedded("hub/data/test-00000-of-00001.parquet", 2, [-1] * 40)
    embedded("hub/data/unsupervised-00000-of-00001.parquet", 3, [-1] * 40)
    shutil.copy("sorted-0/across/00.png", "hub/banner.png")
    result = sortal.json("train", "hub", *PIXELS)
    assert "unsupervised" in notice(result, "other-files")
    assert (result["rows"]["train"], result["rows"]["test"], result["classes"]) == (40, 40, CLASSES)
    assert "40 rows without labels" in notice(result, "missing-labels")

    # A model that learned the numbers keeps them.
    sortal("train", "bare.parquet", "--target", "label", *PIXELS)
    assert value(sortal.json("evaluate", "model.sortal", "hub"), "accuracy") == 1


def test_partitioned_parquet(sortal):
    table = TABLE.assign(town=np.where(TABLE.x0 > 1, "New York/5", "Bonn")).sort_values(["town", "y"], kind="stable")
    table.to_parquet("rows", partition_cols=["town", "y"], index=False)
    Path("rows/_SUCCESS").touch()
    Path("rows/_temporary").mkdir()
    table.to_parquet("rows/_temporary/part-0.parquet")
    assert kinds(same_model(sortal, save(table), "rows", "--split", "random"))["town"] == "category"
    pd.testing.assert_frame_equal(sortal.predict("rows"), sortal.predict("train.csv"))
    Path("rows/_delta_log").mkdir()
    assert "Delta Lake" in sortal.fails("train", "rows", *QUICK)


def test_several_files_are_one_table(sortal):
    table = TABLE.assign(born=pd.Timestamp("1990-01-01") + pd.to_timedelta((TABLE.x0 * 900).round(), "D"))
    table[:50].assign(born=table.born.dt.strftime("%m/%d/%Y")).to_csv("a.csv", index=False)
    table[50:100].assign(born=table.born.dt.strftime("%d.%m.%Y")).iloc[:, ::-1].to_csv(
        "b.csv", sep=";", decimal=",", index=False
    )
    table[100:150].rename(columns=str.upper).to_excel("c.xlsx", index=False)
    table[150:].to_parquet("d.parquet", index=False)
    save(table[:0], "empty.csv")
    files = ["a.csv", "b.csv", "empty.csv", "c.xlsx", "d.parquet"]
    assert value(sortal.json("train", *files, *QUICK), "log_loss") == value(
        sortal.json("train", save(table), *QUICK), "log_loss"
    )

    save(table[:2].assign(y=""), "more.csv")
    assert "more.csv, line 2" in notice(sortal.json("train", "a.csv", "more.csv", *QUICK), "missing-labels")
    assert 'less.csv: this lacks the column "x1"' in sortal.fails(
        "train", "a.csv", save(table.drop(columns="x1"), "less.csv"), *QUICK
    )
    assert "only tables" in sortal.fails("train", *picture_folder("pictures").iterdir())


NOTES = pd.DataFrame(
    {
        "text": [f"parcel {at}, it was {'late, cold' if at % 2 else 'fine'} today" for at in range(60)],
        "y": ["good", "bad"] * 30,
    }
)


def test_fasttext_lines(sortal):
    Path("lines.txt").write_text("".join(f"__label__{y} {text}\n" for text, y in NOTES.to_numpy()))
    expected = value(sortal.json("train", save(NOTES), *QUICK), "log_loss")
    assert value(sortal.json("train", "lines.txt", *QUICK[2:]), "log_loss") == expected
    Path("new.txt").write_text("it was fine\nlate, cold\n")
    assert list(sortal.predict("new.txt").label) == ["good", "bad"] == list(sortal.predict(save(NOTES[:2])).label)
    Path("tags.txt").write_text(
        "".join(f"{text} __label__{y} __label__n{len(text) % 2}\n" for text, y in NOTES.to_numpy())
    )
    result = sortal.json("train", "tags.txt", *QUICK[2:])
    assert result["model"]["multi_label"] and result["classes"] == ["bad", "good", "n0", "n1"]


@pytest.mark.parametrize("is_sparse", [False, True])
def test_arff(sortal, is_sparse):
    table = (
        TABLE[["x0", "x1"]]
        .clip(lower=0)
        .assign(shift=np.arange(200) % 3, place=["it's, here", "?there"] * 100, y=TABLE.y)
    )
    table.loc[::7, "x1"] = np.nan
    head = "% made up\n@RELATION 'a b'\n\n@attribute x0 numeric\n@ATTRIBUTE 'x1'\tREAL\n@attribute shift {0, 1, 2}\n"
    head += "@attribute place string\n@attribute y{c0,c1}\n@data\n% rows\n"
    rows = [
        [
            "?" if pd.isna(cell) else "'" + cell.replace("'", "\\'") + "'" if isinstance(cell, str) else str(cell)
            for cell in row
        ]
        for row in table.itertuples(index=False)
    ]
    sparse = [
        "{" + ", ".join(f"{at} {cell}" for at, cell in enumerate(row) if cell not in ("0.0", "0", "'c0'")) + "}"
        for row in rows
    ]
    Path("rows.arff").write_text(head + "\n".join(sparse if is_sparse else map(",".join, rows)))
    expected = sortal.json("train", save(table), *QUICK, "--categories", "shift")
    assert value(sortal.json("train", "rows.arff", *QUICK), "log_loss") == value(expected, "log_loss")
    Path("bad.arff").write_text(head + "1,2,0,'open,c0")
    assert "line 11: a quote is not closed" in sortal.fails("train", "bad.arff", *QUICK)


@pytest.mark.parametrize("separator, quote", [("\t", '"'), (" ", '"'), (" ", ""), (",", '"')])
def test_rs_tables_name_their_rows_and_not_that_column(sortal, separator, quote):
    rows = [
        [f"{quote}{at + 1}{quote}", *map(str, row[:-1]), f"{quote}{row[-1]}{quote}"]
        for at, row in enumerate(TABLE.to_numpy())
    ]
    Path("r.txt").write_text(
        "\n".join(separator.join(row) for row in [[f"{quote}{name}{quote}" for name in TABLE], *rows])
    )
    assert list(kinds(same_model(sortal, save(TABLE), "r.txt"))) == ["x0", "x1", "x2", "x3"]


def test_a_header_that_lacks_a_name_moves_no_column(sortal):
    Path("short.csv").write_text("id,x0,x1,x2,y\n" + TABLE.set_axis(TABLE.index + 1).to_csv(header=False))
    assert "this row has 6 cells" in sortal.fails("train", "short.csv", *QUICK)


@pytest.mark.parametrize(
    "training, test",
    [("seg_train/seg_train", "seg_test/seg_test"), ("training_set", "test_set"), ("pack/TrainData", "pack/valData")],
)
def test_split_folders_are_no_classes(sortal, training, test):
    picture_folder(f"data/{training}")
    picture_folder(f"data/{test}", per_class=6, seed=1)
    flat(Path("data", training.split("/")[0] if "pack" in training else "", "seg_pred/seg_pred"), seed=2)
    result = sortal.json("train", "data", *PIXELS)
    assert (result["classes"], result["rows"]["train"], result["rows"]["test"]) == (CLASSES, 40, 12)
    assert "seg_pred" in notice(result, "unused-folder")


@pytest.mark.parametrize("names", [("train_station", "test_track"), ("invalid", "valid"), ("car", "train")])
def test_classes_may_be_called_like_parts(sortal, names):
    assert sortal.json("train", picture_folder("data", names=names), *PIXELS)["classes"] == sorted(names)


def test_folders_that_each_hold_the_classes(sortal):
    for seed in range(2):
        picture_folder(f"folds/fold{seed}", seed=seed)
        picture_folder(f"years/202{seed}", seed=seed)
    assert "--classes across,upright" in sortal.fails("train", "folds", *PIXELS)
    assert "across,upright" in notice(sortal.json("train", "years", *PIXELS), "doubtful-class")
    for classes in [CLASSES, ["fold0", "fold1"]]:
        result = sortal.json("train", "folds", "--classes", ",".join(classes), *PIXELS)
        assert result["classes"] == classes and sum(result["rows"][part] for part in ["train", "test"]) == 80

    picture_folder("twice")
    picture_folder("twice/twice")
    assert '"twice" holds the class folders again' in sortal.fails("train", "twice", *PIXELS)


def test_a_folder_without_labels_is_no_class(sortal):
    picture_folder("data/train")
    picture_folder("data/test", seed=1)
    flat("data/train/unsup", seed=2)
    assert '"unsup"' in (said := sortal.fails("train", "data", *PIXELS)) and "--classes" in said
    result = sortal.json("train", "data", "--classes", "across,upright", *PIXELS)
    assert result["rows"]["train"] == 40 and '40 pictures labelled "unsup"' in notice(result, "other-classes")
    Path("data/train/unsup").rename("data/train/rest")
    assert '"rest"' in notice(sortal.json("train", "data", *PIXELS), "doubtful-class")


def test_classes_chooses_rows(sortal):
    table = blobs(300, (0.4, 0.3, 0.3))
    expected = sortal.json("train", save(table[table.y != "c1"], "two.csv"), *QUICK)
    result = sortal.json("train", save(table), *QUICK, "--classes", "c2,C0")
    assert result["metrics"] == expected["metrics"] and f"{(table.y == 'c1').sum()} rows" in notice(
        result, "other-classes"
    )
    tested = sortal.json(
        "train", "two.csv", "--test", save(blobs(90, (0.4, 0.3, 0.3), seed=1), "test.csv"), *QUICK, "--classes", "c0,c2"
    )
    assert not notice(tested, "unknown-classes")
    assert 'nothing is labelled "c3"' in sortal.fails("train", "train.csv", *QUICK, "--classes", "c0,c3")


TAGS = [
    [name for name, x in zip(["rust", "scab", "rot"], row, strict=True) if x > 0.5] or ["sound"]
    for row in TABLE[["x0", "x1", "x2"]].to_numpy()
]


@pytest.mark.parametrize("separator", [" ", "|", ", ", ";"])
def test_joined_labels_are_asked_about(sortal, separator):
    save(TABLE.assign(y=[separator.join(tags) for tags in TAGS]))
    assert "--label-separator" in sortal.fails("train", "train.csv", *QUICK)
    assert sortal.json("train", "train.csv", *QUICK, "--label-separator", separator)["classes"] == [
        "rot",
        "rust",
        "scab",
        "sound",
    ]
    assert len(sortal.json("train", "train.csv", *QUICK, "--label-separator", "none")["classes"]) == 7


def test_printed_lists_are_lists_and_phrases_are_classes(sortal):
    assert sortal.json("train", save(TABLE.assign(y=TAGS)), *QUICK)["classes"] == ["rot", "rust", "scab", "sound"]
    for classes in [
        ["bad", "good", "very bad", "very good"],
        ["[0, 10]", "[10, 20]", "[20, 30]", "[30, 40]"],
        ["0", "0,5", "1", "1,5"],
        ["east", "north", "north east", "south east"],
    ]:
        assert sortal.json("train", save(TABLE.assign(y=classes * 50)), *QUICK)["classes"] == classes


def test_pictures_in_several_folders(sortal):
    labels = flat("set/images_part_1")
    Path("set/images_part_2").mkdir()
    for number in labels.id[20:]:
        Path(f"set/images_part_1/{number}.png").rename(f"set/images_part_2/{number}.png")
    save(labels.set_axis(["image_id", "dx"], axis=1), "set/skin_metadata.csv")
    check_as_sorted(sortal, "set")
    check_as_sorted(sortal, "set/skin_metadata.csv", "--target", "dx")


def test_sparks_parts_may_be_empty_or_lack_a_key(sortal):
    Path("rows").mkdir()
    TABLE[:100].drop(columns="x3").to_json("rows/part-0.json", orient="records", lines=True)
    TABLE[100:].to_json("rows/part-1.json", orient="records", lines=True)
    Path("rows/part-2.json").touch()
    same_model(sortal, save(TABLE.assign(x3=TABLE.x3[100:])), "rows")


def test_classes_may_have_a_comma_or_a_minus(sortal):
    save(TABLE.assign(y=["Asia, Pacific", "-1", "other", "Europe, Africa"] * 50))
    result = sortal.json("train", "train.csv", *QUICK, "--classes", "-1,Asia, Pacific,Europe, Africa")
    assert result["classes"] == ["-1", "Asia, Pacific", "Europe, Africa"]
