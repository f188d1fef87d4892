"""The benchmark's targets for quality that are quick to check. Long runs, speed and memory stay in the benchmark."""

import pytest

from benchmark import decisions, quality

PARTS = [quality.designed, decisions.promises, decisions.shift]


@pytest.mark.parametrize("part", PARTS)
def test_targets_hold(public_data, tmp_path, part):
    figures = [figure for figure in part(public_data, tmp_path) if not figure.depends_on_machine]
    assert figures and [str(figure) for figure in figures if not figure.holds] == []
