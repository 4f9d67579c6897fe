"""Faults that can be planted in the product's code, to show that a check catches them."""

import inspect
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple


class Fault(NamedTuple):
    """A replacement of one piece of a function's source."""

    description: str
    function: Callable[..., Any]
    original: str
    replacement: str


@contextmanager
def plant_fault(fault: Fault) -> Iterator[None]:
    """Run the function's faulty version within this scope. Raise LookupError if its source has been edited."""
    function = fault.function
    source = textwrap.dedent(inspect.getsource(function))
    if (count := source.count(fault.original)) != 1:
        raise LookupError(f"{fault.original!r} occurs {count} times in {function.__qualname__}; expected once.")
    namespace: dict[str, Any] = {}
    exec(source.replace(fault.original, fault.replacement), function.__globals__, namespace)
    original_code = function.__code__
    function.__code__ = namespace[function.__name__].__code__.replace(  # The table shows the function's location.
        co_filename=original_code.co_filename, co_firstlineno=original_code.co_firstlineno
    )
    try:
        yield
    finally:
        function.__code__ = original_code
