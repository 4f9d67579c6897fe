"""Progress bars on standard error."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

TERMINAL_INTERVAL_SECONDS = 0.3
LOG_FILE_INTERVAL_SECONDS = 30


def track_progress(items: Iterable[Any] | None, description: str, unit: str, **options: Any) -> tqdm:
    """Wrap `items` in a progress bar that is shown if the package logs at level INFO. `options` go to tqdm."""
    interval = TERMINAL_INTERVAL_SECONDS if sys.stderr.isatty() else LOG_FILE_INTERVAL_SECONDS
    quiet = not logging.getLogger("here_gluon").isEnabledFor(logging.INFO)
    return tqdm(
        items, description, unit=f" {unit}", leave=False, disable=quiet, mininterval=interval, delay=interval, **options
    )
