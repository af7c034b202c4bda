"""Imports run one way. Those inside functions, and those made only for annotations, count too."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FILES = {
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "src").rglob("*.py")
}
TABLE = (ROOT / "docs/architecture.md").read_text("utf-8").partition("| Package |")[2].partition("\n\n")[0]
ORDER = [name for row in TABLE.splitlines()[2:] for name in re.findall(r"`(\w+)", row.split("|")[1])]


def imports(module):
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)


def package(module):
    return f"{module}.__init__".split(".")[1]


IMPORTS = {module: FILES.keys() & set(imports(module)) for module in FILES}


def test_the_manual_lists_every_package():
    assert sorted(ORDER) == sorted({package(module) for module in FILES})


def test_no_import_runs_against_the_order_of_the_manual():
    rank = {module: ORDER.index(package(module)) for module in FILES}
    assert [(module, used) for module in FILES for used in IMPORTS[module] if rank[used] > rank[module]] == []


@pytest.mark.parametrize("name", ORDER)
def test_no_package_has_a_cycle(name):
    TopologicalSorter({module: IMPORTS[module] for module in FILES if package(module) == name}).prepare()
