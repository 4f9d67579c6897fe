"""Runs the notebooks from scratch in a temporary copy, and fails if any cell does."""

import argparse
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

NOTEBOOK_DIRECTORY = Path(__file__).resolve().parent
CELL_TIMEOUT = 900  # Seconds.
WIDGET_MEDIA_TYPE = "application/vnd.jupyter.widget-view+json"


def execute_notebook(path: Path, working_directory: Path) -> str:
    """Run the notebook at `path` in `working_directory`, and return its JSON with the new outputs."""
    notebook = nbformat.read(path, 4)
    # With no directories to search, the kernel is this interpreter, whatever else is installed as `python3`.
    specs = KernelSpecManager(kernel_dirs=[])
    kernel = AsyncKernelManager(kernel_spec_manager=specs, transport="ipc", ip=str(working_directory / "kernel"))
    client = NotebookClient(
        notebook, kernel, timeout=CELL_TIMEOUT, record_timing=False, coalesce_streams=True, store_widget_state=False
    )
    client.execute(cwd=working_directory, cleanup_kc=True)
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            output.get("data", {}).pop(WIDGET_MEDIA_TYPE, None)  # Without its kernel, only the static image works.
    notebook.metadata.language_info = {"name": "python"}
    return nbformat.writes(notebook) + "\n"


def main() -> None:
    """Run the notebooks that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "notebooks", nargs="*", type=Path, default=sorted(NOTEBOOK_DIRECTORY.glob("*.ipynb")), help="default: all"
    )
    parser.add_argument("--write", action="store_true", help="save the new outputs in the notebooks")
    options = parser.parse_args()
    with TemporaryDirectory() as root:
        working_directory = shutil.copytree(NOTEBOOK_DIRECTORY, Path(root, "notebooks"))
        shutil.copytree(NOTEBOOK_DIRECTORY.parent / "examples", Path(root, "examples"))
        for path in options.notebooks:
            print(path.name, file=sys.stderr)
            try:
                text = execute_notebook(path, working_directory)
            except CellExecutionError as error:
                sys.exit(f"{path.name} failed.\n{error}")
            if options.write:
                for local_path in (root, NOTEBOOK_DIRECTORY.parent, sys.prefix, Path.home()):
                    if f"{local_path}/" in text:
                        sys.exit(f"{path.name} was not saved: it shows the path {local_path}.")
                path.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
