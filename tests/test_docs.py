"""Every snippet of the manual runs, and every link in it leads somewhere."""

import doctest
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy

import hatbox as hb

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# These take minutes, and .ci/run has their like.
LONG_JOBS = re.compile(r"pip install|benchmarks/|\.ci/run")


def snippets(page):
    return [(kind, text) for kind, text in BLOCK.findall(page.read_text("utf-8")) if not LONG_JOBS.search(text)]


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=lambda page: page.name)
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {"__name__": "snippet"}
    for number, (kind, text) in enumerate(snippets(page)):
        if kind == "python":
            script = tmp_path / f"snippet_{number}.py"
            script.write_text(text, "utf-8")
            exec(compile(text, str(script), "exec"), names)
        else:
            done = subprocess.run(["sh", "-e", "-c", text], capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", BLOCK.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", [name for name in hb.__all__ if ">>>" in getattr(hb, name).__doc__])
def test_docstring_examples_hold(name):
    public = getattr(hb, name)
    names = {"hb": hb, "io": io, "np": np, "scipy": scipy} | {each: getattr(hb, each) for each in hb.__all__}
    example = doctest.DocTestParser().get_doctest(public.__doc__, names, name, None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0
