import pytest

from here_gluon.system.source_hash import find_imported_files, hash_source

SOURCE = '''"""A module."""
class MySettings(ModelSettings):
    size: int = 3


def compute_score(x, settings):
    """Return a score."""
    if x < 0:
        raise ValueError("x is negative")
    log.info("scoring")
    return x * settings.size  # Linear.
'''


def hash_text(tmp_path, text):
    (tmp_path / "module.py").write_text(text)
    return hash_source([tmp_path])


@pytest.mark.parametrize(
    ("old", "new", "changes_hash"),
    [
        ("# Linear.", "# Proportional.", False),
        ('    """Return a score."""\n', "", False),
        ("A module.", "Scores.", False),
        ("x * settings.size", "(x\n        * settings.size)", False),
        ("x is negative", "x < 0", False),
        ('    log.info("scoring")\n', "", False),
        ("size: int = 3", "size: int = 3\n    dropout: float = 0.0", False),
        ("size: int = 3", "size: int = 4", True),
        ("x * settings", "x + settings", True),
        ("x < 0", "x < 1", True),
    ],
)
def test_only_a_change_of_behavior_changes_the_hash(tmp_path, old, new, changes_hash):
    assert old in SOURCE
    assert (hash_text(tmp_path, SOURCE) != hash_text(tmp_path, SOURCE.replace(old, new))) == changes_hash


@pytest.mark.parametrize(("root_name", "follows_siblings"), [("project", True), ("site-packages", False)])
def test_imports_are_followed_transitively_but_not_into_libraries(tmp_path, root_name, follows_siblings):
    root = tmp_path / root_name
    (root / "plugin").mkdir(parents=True)
    (root / "plugin" / "model.py").write_text("import numpy, sibling\nfrom . import blocks")
    (root / "plugin" / "blocks.py").write_text("def build_block():\n    from plugin.kernel import run_kernel")
    for name in ("plugin/kernel.py", "plugin/unused.py", "sibling.py"):
        (root / name).touch()
    actual = {file.stem for file in find_imported_files([root / "plugin" / "model.py"], [root])}
    assert actual == {"model", "blocks", "kernel", *["sibling"] * follows_siblings}
