"""The built wheel, alone in a fresh environment outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

from conftest import CLOTHES, PENGUINS

from benchmark.harness import ROOT

JOB = f"""
import pandas as pd, sortal
table = pd.read_csv({str(PENGUINS)!r})
model = sortal.train(table, target="species")
model.save("python.sortal")
print(model.evaluation.accuracy.value > 0.9, len(sortal.load("model.sortal").predict({str(CLOTHES / "coat")!r})) > 0)
for extra in ["SVC", "ray"]:
    try:
        getattr(sortal, extra)
    except ImportError as error:
        print(error)
"""


def test_it_needs_only_numpy_and_pandas(tmp_path):
    (wheel,), uv = (ROOT / "target/wheels").glob("sortal-*-abi3-*.whl"), Path(sys.executable).with_name("uv")

    def run(*command):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    run(uv, "venv", "--quiet", "--python", sys.executable, "fresh")
    run(uv, "pip", "install", "--quiet", "--python", "fresh/bin/python", wheel)
    assert "Saved" in run("fresh/bin/sortal", "train", CLOTHES, "--features", "hog", "--model", "logistic")
    works, without_sklearn, without_ray = run("fresh/bin/python", "-c", JOB).splitlines()
    assert works == "True True" and "sortal[sklearn]" in without_sklearn and "sortal[ray]" in without_ray
    assert len(run("fresh/bin/sortal", "predict", "python.sortal", PENGUINS).splitlines()) == 345
    assert list(tmp_path.glob("fresh/lib/*/site-packages/sortal/py.typed"))
