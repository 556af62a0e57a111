"""Arrays that grow."""

import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

Table = NDArray[Any]
"""A structured array: one record per row."""


def with_room(array: NDArray[Any], length: int) -> NDArray[Any]:
    """The array if it is long enough, or else a longer copy that ends in zeros."""
    if length <= len(array):
        return array
    longer = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def with_pages(array: NDArray[Any], length: int) -> NDArray[Any]:
    """`with_room` for a long vector. Pages mapped for it alone cost nothing until they are written,
    so it can grow in few steps, and they go back to the system when it does."""
    if length <= len(array):
        return array
    pages = mmap.mmap(-1, max(length, 4 * len(array)) * array.itemsize, mmap.MAP_PRIVATE)
    pages.write(array.view(np.uint8).data)
    return np.frombuffer(pages, array.dtype)


def with_columns(matrix: NDArray[Any], width: int) -> NDArray[Any]:
    """The matrix if it is wide enough, or else a wider copy that ends in zeros."""
    missing = width - matrix.shape[1]
    return np.pad(matrix, ((0, 0), (0, missing))) if missing > 0 else matrix


def from_bytes(data: bytes, dtype: Any) -> NDArray[Any]:
    """A writable array, which kernels need."""
    return np.frombuffer(data, dtype).copy()
