"""Imports point one way, as docs/architecture.md states."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter

from support import ROOT

PACKAGE = ROOT / "here_gluon"
# A module may import its own layer and the earlier ones.
LAYERS = """errors system settings ragged metrics runtime corpus text dataset
    models.batching models.sampling models.stopping models.nn models.base models.ranking
    models.here models.baselines models.jman models.plus models.registry
    evaluation storage training inference explain tagger verify export serve cli reproduce"""


def get_module_name(file):
    return ".".join(file.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")


def find_imports():
    """Map each module to the modules that it imports, inside functions and for annotations too."""
    files = {get_module_name(file): file for file in PACKAGE.rglob("*.py") if file != PACKAGE / "__init__.py"}
    imports = {}
    for module, file in files.items():
        names = set()
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    submodule = f"{node.module}.{alias.name}"
                    names.add(submodule if submodule.removeprefix("here_gluon.") in files else node.module)
        own_names = {name.removeprefix("here_gluon.") for name in names if name.startswith("here_gluon.")}
        imports[module] = own_names - {module}
    return imports


def get_layer_index(module):
    (index,) = (index for index, layer in enumerate(LAYERS.split()) if f"{module}.".startswith(f"{layer}."))
    return index


def test_no_module_imports_a_later_layer():
    edges = [(module, imported) for module, names in find_imports().items() for imported in names]
    assert len(edges) > 500
    assert [edge for edge in edges if get_layer_index(edge[1]) > get_layer_index(edge[0])] == []


def test_there_is_no_import_cycle():
    imports = find_imports()
    assert set(TopologicalSorter(imports).static_order()) == imports.keys()


def test_system_and_the_argument_parser_do_not_import_mxnet():
    modules = ["cli", *(get_module_name(file) for file in (PACKAGE / "system").glob("*.py"))]
    script = "".join(f"import here_gluon.{name};" for name in modules) + "import sys; print('mxnet' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
