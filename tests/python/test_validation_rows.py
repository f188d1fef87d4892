"""`validation=` without a test part, and faults inside the compiled code."""

import pickle
import re
from types import SimpleNamespace

import numpy as np
import pytest
import sortal as package
from conftest import blobs
from sortal import _native

pytestmark = pytest.mark.filterwarnings("ignore::sortal.Notice")


def marked(rows, mark, seed):
    """Every row says which part it is from."""
    return blobs(rows, seed=seed).assign(part=[f"{mark}{at % 2}" for at in range(rows)])


@pytest.mark.parametrize("validation_rows", [300, 2500])
@pytest.mark.parametrize("options", [{"model": "logistic"}, {"model": "mlp", "epochs": 2}], ids=str)
def test_the_report_shows_the_rows_that_were_scored(validation_rows, options):
    training, validation = marked(1600, "fitted", 0), marked(validation_rows, "checked", 1)
    model = package.train(training, validation=validation, target="y", test_size=0, **options)
    assert np.sum(model.evaluation.to_dict()["confusion"]) == validation_rows
    assert set(re.findall(r"(fitted|checked)[01]", model.report())) == {"checked"}


def test_nested_figures_take_no_distances_from_the_validation_rows():
    training, validation = blobs(400), blobs(400, seed=1)
    # The cut-off comes from these rows, so every training row lies well within it.
    validation["x3"] += 50
    model = package.train(training, validation=validation, target="y", test_size=0, model="lda", unfamiliar_rate=0.2)
    assert model.evaluation["decisions"]["unfamiliar"]["value"] == 0


def test_a_panic_is_an_ordinary_exception():
    # No public call is known to panic, so this one misuses a private class.
    labels = np.arange(40, dtype=np.uint32) % 2
    rows = SimpleNamespace(x=labels[:, None] * 1.0, labels=labels, weights=np.ones(40), classes=2**62, levels=[])
    with pytest.raises(RuntimeError) as raised:
        _native.fit("boosting", rows, "{}", 0)
    assert type(pickle.loads(pickle.dumps(raised.value))) is _native.PanicException
