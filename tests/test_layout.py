"""The rules of docs/architecture.md."""

import ast
from collections import Counter
from pathlib import Path

import mvpn

PACKAGE = Path(mvpn.__file__).parent
LAYERS = [
    *("inputs", "vision", "configuration_mvpn", "hub", "modeling_mvpn", "encoding", "processing_mvpn"),
    *("tagging", "pipeline_mvpn", "auto", "corpora", "names", "loading", "evaluation", "bulk", "labelling"),
    *("serving", "training", "experiments", "cli"),
]
MODULES = {
    file.relative_to(PACKAGE): ast.parse(file.read_text(encoding="utf-8"))
    for layer in LAYERS
    for file in [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
}
CLASSES = [node for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef)]


def imports_that_run(node):
    if isinstance(node, ast.ImportFrom):
        yield node
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_that_run(child)


def test_no_import_runs_upwards():
    checked = 0
    for file, tree in MODULES.items():
        rank = LAYERS.index(file.parts[0].removesuffix(".py"))
        for node in imports_that_run(tree):
            if node.level == len(file.parts) and node.module:
                assert LAYERS.index(node.module.partition(".")[0]) <= rank, f"{file}: {node.module}"
                checked += 1
    assert checked > 100


def test_a_class_name_has_one_meaning():
    counts = Counter(node.name for node in CLASSES)
    assert len(counts) > 100 and [name for name, count in counts.items() if count > 1] == []


def test_each_class_opens_with_what_it_is():
    openings = {node.name: ast.get_docstring(node) or "Args:" for node in CLASSES}
    assert [name for name, text in openings.items() if text.startswith(("Args:", "Attributes:"))] == []
