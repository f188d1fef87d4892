"""The library's modules depend one way, in the order that the docs give."""

import re

from benchmark.harness import ROOT


def test_a_module_uses_only_those_above_it():
    table = (ROOT / "docs/architecture.md").read_text().split("| Module | Owns |")[1].split("\n\n")[0]
    order = [name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)`", row.split("|")[1])]
    source = ROOT / "crates/sortal/src"
    assert {path.stem for path in source.iterdir()} == {*order, "lib"}
    for place, module in enumerate(order):
        for path in [*source.glob(f"{module}.rs"), *source.glob(f"{module}/**/*.rs")]:
            used = set(re.findall(r"crate::([a-z]+)::", path.read_text()))
            assert used <= set(order[: place + 1]), path
