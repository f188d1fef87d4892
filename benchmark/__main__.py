"""Prints each figure beside its target, and fails if any is missed."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmark import auto, coverage, decisions, networks, package, quality, scale, showing, speed, sweep, workloads

PARTS = {
    part.__name__: part
    for part in [
        *[quality.photos, quality.text, quality.best_effort, quality.out_of_scope, quality.rounding],
        *[quality.tables, quality.noise, quality.models, quality.designed],
        *[
            decisions.bayes,
            decisions.simulation,
            decisions.promises,
            decisions.calibration,
            decisions.shift,
        ],
        *[auto.ordinary_tables, auto.small_tables, auto.effort, sweep.sweep],
        *[coverage.dependent_rows, coverage.few_rows, coverage.detection],
        *[quality.fashion, quality.time_limit, speed.softmax, speed.policy],
        *[workloads.workloads, speed.embed, speed.embed_texts, speed.hog, speed.first_prediction, scale.scale],
        *[networks.scratch_networks, networks.finetune, networks.training_speed],
        *[showing.explanations, showing.reports, showing.serve],
        *[package.ray_driver, package.install],
    ]
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmark/run", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"there is no part called {', '.join(unknown)}")
    if "SORTAL_DATA" not in os.environ:
        parser.error("set SORTAL_DATA to the folder of data sets that docs/benchmarks.md describes")
    print("| Figure | Measured | Target | Note |\n| --- | --- | --- | --- |")
    missed = 0
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            for figure in PARTS[name](Path(os.environ["SORTAL_DATA"]).resolve(), Path(scratch)):
                print(figure, flush=True)
                missed += not figure.holds
    return min(missed, 1)


sys.exit(main())
