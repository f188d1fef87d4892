"""What is written, and what survives when things go wrong."""

import contextlib
import json
import os
import pty
import re
import resource
import signal
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from conftest import CLOTHES, PENGUINS, blobs, picture_folder, probabilities, save

from benchmark.harness import SORTAL, stored_model

TRAIN = ["train", PENGUINS, "--target", "species", "--model", "logistic"]


def folder_contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def test_the_summary_says_what_to_do_next(sortal):
    printed = sortal(*TRAIN, "-o", "my model.sortal").stdout
    for part in ["344 rows in 3 classes", "logistic", "Guessing", "my model.html", "predict 'my model.sortal'"]:
        assert part in printed
    assert "bill_length_mm" in sortal("inspect", "my model.sortal").stdout
    assert "Chinstrap" in sortal("evaluate", "my model.sortal", PENGUINS).stdout


def test_json_csv_and_file_agree(sortal):
    sortal(*TRAIN)
    rows, table = sortal.json("predict", "model.sortal", PENGUINS), sortal.predict(PENGUINS)
    assert [row["label"] for row in rows] == list(table.label)
    assert pd.DataFrame(row["probabilities"] for row in rows).to_numpy() == pytest.approx(probabilities(table), 1e-7, 0)
    assert sortal("predict", "model.sortal", PENGUINS, "-o", "out.csv").stdout == ""
    assert Path("out.csv").read_text() == sortal("predict", "model.sortal", PENGUINS).stdout


def test_the_model_is_safetensors_and_holds_no_path(sortal, tmp_path):
    folder = picture_folder(tmp_path / "data")
    (folder / "across/broken.png").touch()
    sortal("train", folder, "--features", "pixels")
    assert stored_model(Path("model.sortal"))[0]["classes"] == ["across", "upright"]
    assert all(str(tmp_path).encode() not in contents for contents in folder_contents().values())


def test_a_damaged_model_is_refused(sortal):
    sortal(*TRAIN)
    whole = Path("model.sortal").read_bytes()
    for contents, message in [(whole[:-1], "cut short"), (whole[:-1] + b"?", "checksum"), (b"a,b\n", "not a Sortal")]:
        Path("bad.sortal").write_bytes(contents)
        assert message in sortal.fails("predict", "bad.sortal", PENGUINS)


@pytest.mark.parametrize("name", ["model.sortal", "model.html"])
def test_an_implied_path_keeps_someone_elses_file(sortal, name):
    Path(name).write_text("mine")
    assert "did not write" in sortal.fails(*TRAIN)
    assert folder_contents() == {Path(name): b"mine"}


def test_an_input_is_never_an_output(sortal):
    table = save(blobs(50))
    sortal("train", table, "--target", "y")
    Path("link.csv").symlink_to(table)
    before = folder_contents()
    for arguments in [
        ["train", table, "--target", "y", "-o", "link.csv"],
        ["predict", "model.sortal", table, "-o", f"./{table}"],
        ["predict", "model.sortal", table, "-o", "model.sortal"],
        ["evaluate", "model.sortal", table, "--report", table],
    ]:
        assert "also an input" in sortal.fails(*arguments)
    assert folder_contents() == before


def test_earlier_files_survive_a_failure(sortal):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    sortal(*TRAIN)
    Path("out.csv").write_text("earlier")
    before = folder_contents()
    sortal.fails("train", PENGUINS, "--target", "nothing")
    sortal.fails(*TRAIN, "--seed", 1, preexec_fn=small_disk)
    assert "out.csv" in sortal.fails("predict", "model.sortal", PENGUINS, "-o", "out.csv", preexec_fn=small_disk)
    assert folder_contents() == before


def test_a_kill_leaves_the_earlier_file(sortal):
    sortal(*TRAIN)
    Path("out.csv").write_text("earlier")
    header, rows = PENGUINS.read_bytes().split(b"\n", 1)
    with subprocess.Popen([SORTAL, "predict", "model.sortal", "-", "-o", "out.csv"], stdin=subprocess.PIPE) as process:
        process.stdin.write(header + b"\n")
        while not any(path.stat().st_size for path in Path().glob(".sortal-*")):
            process.stdin.write(rows * 100)
        process.stdin.flush()
        process.kill()
    assert Path("out.csv").read_text() == "earlier"


def test_two_runs_at_once_leave_one_whole_model(sortal):
    commands = [[SORTAL, *TRAIN, "--seed", seed] for seed in "0123"]
    runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    assert [run.wait() for run in runs] == [0] * 4
    assert len(sortal.predict(PENGUINS)) == 344 and Path("model.html").read_text().rstrip().endswith("</html>")
    assert sorted(map(str, folder_contents())) == ["model.html", "model.sortal"]


def test_progress_shows_time_left_and_ctrl_c_leaves_nothing_behind(sortal):
    Path("out.npy").write_text("earlier")
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([SORTAL, "embed", CLOTHES, "-o", "out.npy"], stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        while not re.search(rb"Reading pictures .* \d+/300, \w+ left", shown):
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=10) == 130
    os.close(screen)
    assert folder_contents() == {Path("out.npy"): b"earlier"}


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_is_no_error(sortal, options):
    sortal("train", save(blobs(20_000)), "--target", "y", "--model", "logistic")
    command = [SORTAL, "predict", "model.sortal", "train.csv", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b"" and process.wait() == 0


def test_text_stays_text(sortal):
    names = {"c0": "=SUM(A1)", "c1": "-1", "c2": "\x1b[2Jwipe\x9b"}
    table = blobs(90, (0.3, 0.3, 0.4), gap=9)
    done = sortal("train", save(table.assign(y=table.y.map(names))), "--target", "y", env={"CLICOLOR_FORCE": "1"})
    assert "\x1b[2J" not in done.stdout + done.stderr and "wipe" in done.stdout
    assert set(sortal.predict("train.csv").label) == {"'=SUM(A1)", "-1", names["c2"]}
    assert set(sortal.predict("train.csv", "--raw").label) == set(names.values())
    exact = sortal("predict", "model.sortal", "train.csv", "--json").stdout
    assert {row["label"] for row in json.loads(exact)} == set(names.values()) and "\x9b" not in exact
    for arguments in [["predict", "model.sortal", "train.csv"], ["inspect", "model.sortal", "--json"]]:
        screen, terminal = pty.openpty()
        with subprocess.Popen([SORTAL, *arguments], stdout=terminal) as process:
            os.close(terminal)
            shown = b""
            with contextlib.suppress(OSError):
                while more := os.read(screen, 65536):
                    shown += more
        os.close(screen)
        assert process.returncode == 0 and b"wipe" in shown and not re.search(rb"\x1b|\xc2\x9b", shown)
