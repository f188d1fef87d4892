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


def sources(*crates):
    for crate in crates:
        for path in (ROOT / "crates" / crate / "src").rglob("*.rs"):
            yield path, re.sub(r"^ *//.*", "", path.read_text().split("#[cfg(test)]\nmod tests {")[0], flags=re.M)


def test_only_the_split_pairs_row_numbers_with_a_frame_or_with_data():
    users = {path.parent.name for path, code in sources("sortal") if re.search(r"\b(View|Origin)::new\(", code)}
    assert users == {"data", "split"}


def test_messages_name_options_by_their_flags():
    """Pages show commands, so they spell options as the command does."""
    for path, code in sources("sortal", "sortal-nn"):
        assert path.parent.name == "report" or not re.search(r'"[^"\n]*(?<![\w-])--[a-z]', code), path


def test_every_kind_of_notice_is_in_the_docs():
    variants = re.search(r"enum NoticeKind \{(.*?)\}", (ROOT / "crates/sortal/src/notice.rs").read_text(), re.S)[1]
    kinds = {re.sub(r"(?<=.)([A-Z])", r"-\1", name).lower() for name in re.findall(r"\w+", variants)}
    rows = [row.split("|")[1] for row in (ROOT / "docs/notices.md").read_text().splitlines() if row.startswith("| `")]
    assert kinds == set(re.findall(r"`([a-z-]+)`", "".join(rows)))
