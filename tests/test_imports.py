"""The direction of imports, read from the source."""

import ast
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
FILES = {
    ".".join(path.relative_to(ROOT / top).with_suffix("").parts).removesuffix(".__init__"): path
    for top in ("runtime", "trainer")
    for path in (ROOT / top).rglob("*.py")
}


def imports(module, at_load_only=False):
    tree, names = ast.parse(FILES[module].read_text()), set()
    for node in tree.body if at_load_only else ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            members = (f"{node.module}.{alias.name}" for alias in node.names)
            names |= {member if member in FILES else node.module for member in members}
    return names


def within(name, *packages):
    return any(name == package or name.startswith(f"{package}.") for package in packages)


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("robotnav", ("torch", "numba", "onnx", "gymnasium", "scipy")),
        ("robotnav.navigation", ("robotnav.devices", "robotnav.service", "robotnav.cli", "time", "serial", "socket")),
        ("robotnav.devices", ("robotnav.navigation", "robotnav.service", "robotnav.cli")),
        ("robotnav.service", ("robotnav.cli",)),
        ("robotnav_trainer.sim", ("torch", "robotnav_trainer.training", "robotnav_trainer.evaluation")),
        ("robotnav_trainer.algorithms", ("robotnav_trainer.training", "robotnav_trainer.sim")),
        ("robotnav_trainer.training", ("robotnav_trainer.comparison",)),
        ("robotnav_trainer.evaluation", ("torch", "robotnav_trainer.training")),
    ],
)
def test_imports_run_one_way(package, forbidden):
    modules = [module for module in FILES if within(module, package)]
    assert modules
    assert [(module, name) for module in modules for name in imports(module) if within(name, *forbidden)] == []


def test_only_a_command_that_is_called_loads_the_trainer():
    for module in (module for module in FILES if within(module, "robotnav")):
        names = imports(module, at_load_only=within(module, "robotnav.cli"))
        assert not any(within(name, "robotnav_trainer") for name in names), module


def test_no_import_cycle():
    graph = {module: imports(module, at_load_only=True) & FILES.keys() for module in FILES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(FILES)
