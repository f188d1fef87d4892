"""Scripts of the usual kind give the same figures when only their imports change."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sortal.estimators import __all__ as NAMES


@pytest.mark.parametrize("script", sorted(Path(__file__).with_name("scripts").glob("*.py")), ids=lambda path: path.stem)
def test_only_the_imports_change(script):
    original = script.read_text()
    changed, count = re.subn(rf"from sklearn\.\w+ import ({'|'.join(NAMES)})\n", r"from sortal import \1\n", original)
    theirs, ours = (subprocess.check_output([sys.executable, "-c", text]).split() for text in [original, changed])
    assert count >= 2 and len(theirs) >= 3
    np.testing.assert_allclose(np.array(ours, float), np.array(theirs, float), atol=0.003)
