"""Looking inside gzip, bzip2 and xz."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable
from typing import Any

from synaprior.io.files import check_size
from synaprior.support import limits

_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
COMPRESSED = tuple(_OPENERS)
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError)


def expanded(data: bytes, most: int | None = None) -> bytes:
    """The first ``most`` bytes of the content, compressed or not. May raise any of ``DAMAGE``."""
    for signature, opener in _OPENERS.items():
        if data.startswith(signature):
            data = opener(io.BytesIO(data)).read(most or limits.FILE_BYTES + 1)
            check_size(len(data), "once decompressed")
    return data[:most]
