"""Hashes of what source code does: comments, docstrings, formatting, messages and unused settings are left out."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

from here_gluon.system.hashing import compute_fingerprint

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# These modules affect no computed value.
IGNORED_PATHS = tuple(PACKAGE_DIRECTORY / name for name in ("__init__.py", "errors.py", "system"))


class _ModuleSummary(NamedTuple):
    code_hash: str
    settings: tuple[tuple[str, str], ...]  # The name and declaration of each field of a Settings class.
    references: frozenset[str]  # Attribute names and string constants, through which a setting can be read.
    imports: tuple[str, ...]  # Dotted names, relative ones with their leading dots.


def _is_inert(statement: ast.AST) -> bool:
    """Whether `statement` is a docstring, a log call or a TYPE_CHECKING block."""
    match statement:
        case ast.Expr(ast.Constant()) | ast.Pass() | ast.If(test=ast.Name("TYPE_CHECKING"), orelse=[]):
            return True
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("log")))):
            return True
    return False


def _is_settings_class(node: ast.AST) -> bool:
    return isinstance(node, ast.ClassDef) and any(ast.unparse(base).endswith("Settings") for base in node.bases)


@cache
def _summarize_source(source: bytes) -> _ModuleSummary:
    tree = ast.parse(source)
    settings: list[tuple[str, str]] = []
    references: set[str] = set()
    imports: list[str] = []
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        match node:
            case ast.Raise(ast.Call(func=exception_class)):
                node.exc = exception_class
            case ast.Attribute(attr=name) | ast.Constant(str(name)):
                references.add(name)
            case ast.Import():
                imports += [alias.name for alias in node.names]
            case ast.ImportFrom():
                module = "." * node.level + (node.module or "")
                imports += [module, *(f"{module}{'.' * bool(node.module)}{alias.name}" for alias in node.names)]
            case ast.ClassDef() if _is_settings_class(node):
                fields = [field for field in node.body if isinstance(field, ast.AnnAssign)]
                settings += [(ast.unparse(field.target), f"{node.name}.{ast.unparse(field)}") for field in fields]
                node.body = [statement for statement in node.body if statement not in fields]
        for block_name in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, block_name, None), list):
                block[:] = [statement for statement in block if not _is_inert(statement)]
        pending += ast.iter_child_nodes(node)
    # A third-party import has no effect of its own, and a new setting may need one for its type.
    tree.body = [
        statement
        for statement in tree.body
        if not (isinstance(statement, ast.ImportFrom) and statement.module in ("pydantic", "typing"))
    ]
    return _ModuleSummary(compute_fingerprint(ast.dump(tree)), tuple(settings), frozenset(references), tuple(imports))


def _list_python_files(paths: Iterable[Path]) -> set[Path]:
    return {file for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path])}


def _resolve_imports(file: Path, import_roots: list[Path]) -> Iterator[Path]:
    for name in _summarize_source(file.read_bytes()).imports:
        for root in import_roots:
            if name.startswith(".") and not file.is_relative_to(root):
                continue
            package = ".".join(file.parent.relative_to(root).parts) if name.startswith(".") else None
            if package != "":
                stem = root.joinpath(*resolve_name(name, package).split("."))
                yield from filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py"))


def find_imported_files(paths: Iterable[Path], user_roots: Iterable[Path] = ()) -> set[Path]:
    """Return the Python files in `paths`, and all files that they import, transitively.

    Imports are followed into this package and into the import roots `user_roots`, but not into other libraries.
    """
    user_roots = list(user_roots)
    files = _list_python_files(paths)
    user_directories = [root for root in user_roots if not root.name.endswith("-packages")] + [
        root / file.relative_to(root).parts[0] for root in user_roots for file in files if file.is_relative_to(root)
    ]

    def is_followed(file: Path) -> bool:
        if file.is_relative_to(PACKAGE_DIRECTORY):
            return not any(map(file.is_relative_to, IGNORED_PATHS))
        return any(map(file.is_relative_to, user_directories))

    pending = list(files)
    while pending:
        imported = set(filter(is_followed, _resolve_imports(pending.pop(), [PACKAGE_DIRECTORY.parent, *user_roots])))
        pending += imported - files
        files |= imported
    return files


def hash_source(paths: Iterable[Path]) -> str:
    """Hash the Python files in `paths`, searching directories recursively.

    A setting's declaration counts only if one of the files refers to its name.
    """
    summaries = [_summarize_source(file.read_bytes()) for file in _list_python_files(paths)]
    references = frozenset().union(*(summary.references for summary in summaries))
    settings = [declaration for summary in summaries for name, declaration in summary.settings if name in references]
    return compute_fingerprint(sorted(summary.code_hash for summary in summaries), sorted(settings))
