"""The exceptions and warnings that are not the library's own."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from turnout._core import Error


class MissingFileError(Error, FileNotFoundError):
    """A file or folder that the caller named is not there."""


class DataWarning(UserWarning):
    """Something in the data was skipped, ignored or merged."""


class BackboneWarning(UserWarning):
    """A router runs on another engine or number type, or in another frame, than it was trained on."""


def missing_file(message: str) -> MissingFileError:
    error = MissingFileError(message)
    error.errno = errno.ENOENT
    return error


@contextmanager
def needing(paths: Iterable[Any]) -> Iterator[None]:
    """Makes the library's error a FileNotFoundError too, if one of these is missing."""
    try:
        yield
    except Error as error:
        if type(error) is Error and not all(map(os.path.exists, paths)):
            raise missing_file(str(error)) from None
        raise
