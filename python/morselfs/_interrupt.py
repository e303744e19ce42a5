# SPDX-License-Identifier: MIT
"""Letting Ctrl-C, or any signal handler that raises, end a save or a load."""

import contextlib
from collections.abc import Generator, Iterator

from . import _library as lib


def _answer(raised: list[BaseException]) -> Generator[bool, object, None]:
    """Tells the library whether to cancel.

    Python runs a pending handler as soon as it is called back. In a function that would be before
    any `try`, and ctypes would drop the exception. A generator resumes inside its `try`.
    """
    try:
        while True:
            yield False
    except GeneratorExit:
        raise
    except BaseException as error:
        raised.append(error)
    while True:
        yield True


@contextlib.contextmanager
def interruptible(options: lib.SaveOptions | lib.LoadOptions) -> Iterator[None]:
    """Around the call that takes `options`."""
    raised: list[BaseException] = []
    answers = _answer(raised)
    next(answers)
    options.report = lib.Report(answers.send)
    try:
        yield
    except OSError:
        if not raised:
            raise
    if raised:
        raise raised.pop()
