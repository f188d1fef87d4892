"""Runs every `sortal` command that the README and the docs show, page by page and in order."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmark.harness import ROOT, SORTAL

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    lines = "".join(blocks).replace("\\\n", "").replace("cargo run --release --", "sortal").splitlines()
    return [line for line in lines if line.startswith(("sortal ", "curl ", "printf "))]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands_work(sortal, start, page):
    Path("examples").symlink_to(ROOT / "examples")
    environment = os.environ | {"PATH": f"{SORTAL.parent}{os.pathsep}{os.environ['PATH']}"}
    port = None
    for command in commands(page):
        # A server gets a free port in place of the one that the page names.
        if command.split()[1] in ["serve", "playground"]:
            port = start(*command.partition(" --port")[0].split()[1:]).port
            command = "curl --fail http://localhost:8000/"
        command = command.replace("http://localhost:8000", f"--noproxy '*' http://localhost:{port}")
        done = subprocess.run(command, shell=True, capture_output=True, text=True, env=environment)
        assert done.returncode == ("# exits with 1" in command), f"{command}\n{done.stderr}"


@pytest.mark.parametrize("name", ["README.md", "docs/python.md", "docs/estimators.md"])
def test_python_examples_work(sortal, name):
    Path("examples").symlink_to(ROOT / "examples")
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / name).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    subprocess.run([sys.executable, "-c", "".join(blocks)], check=True, capture_output=True)


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.+)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            assert anchor in anchors(target), link


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("data.md", ["multi-label", "sample weight"]),
        ("decisions.md", ["abstention", "selective classification", "conformal"]),
        ("explain.md", ["feature importance", "SHAP"]),
        ("features.md", ["embedding", "imputation"]),
        ("models.md", ["hyperparameter", "ensemble", "class imbalance"]),
        ("notices.md", ["data leakage", "label noise"]),
        ("shift.md", ["drift"]),
        ("splits.md", ["stratified", "cross-validation", "time series", "near duplicate"]),
        ("stress.md", ["adversarial"]),
        ("tables.md", ["missing value"]),
        ("unfamiliar.md", ["out-of-distribution"]),
    ],
)
def test_a_search_for_the_standard_term_finds_its_page(name, terms):
    text = (ROOT / "docs" / name).read_text().lower()
    assert [term for term in terms if term.lower() not in text] == []


def test_every_option_is_in_the_reference(sortal):
    reference = (ROOT / "docs/commands.md").read_text()
    names = re.findall(r"^  ([a-z]+)  ", sortal("--help").stdout, re.MULTILINE)
    assert "train" in names
    for name in set(names) - {"help"}:
        for option in re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", sortal(name, "--help").stdout, re.MULTILINE):
            assert option in reference, f"{name} {option}"


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions(sortal, shell):
    script = sortal("completions", shell).stdout
    assert all(
        word in script for word in ["stress", "no-cache", "flip-vertical", "sift-words", "worst-case", "isotonic"]
    )
    if shell == "bash":
        asking = 'COMP_WORDS=(sortal train --adv); COMP_CWORD=2; _sortal sortal --adv train; echo "${COMPREPLY[@]}"'
        assert (
            subprocess.run(["bash"], input=script + asking, capture_output=True, text=True).stdout == "--adversarial\n"
        )
