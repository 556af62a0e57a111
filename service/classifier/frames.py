"""Batches: any data frame that river takes, or NumPy arrays. What goes out is of the same kind."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from river.utils import dataframe

from bayestream.service.classifier.engine import Floats

Frame = Any
Series = Any


def read(
    X: Frame, wanted: Callable[[Iterable[Hashable]], list[Any]]
) -> tuple[list[Hashable], Floats]:
    """The wanted columns' names, which for an array are their numbers, and their values."""
    if isinstance(X, np.ndarray):
        if X.ndim != 2:
            raise ValueError(f"X must have a row for each reading, and its shape is {X.shape}")
        keys = wanted(range(X.shape[1]))
        return keys, np.asarray(X[:, keys], float)
    frame = dataframe.into_frame(X)
    if len(keys := wanted(columns := frame.columns)) < len(columns):
        frame = frame.drop([column for column in columns if column not in keys])
    try:
        return keys, dataframe.to_numpy(frame).reshape(len(X), len(keys))
    except (TypeError, ValueError) as error:
        odd = [key for key, kind in frame.schema.items() if not kind.is_numeric()]
        raise ValueError(f"features must be numbers, so check the columns {odd}: {error}") from None


def labels(y: Series) -> list[Hashable]:
    if isinstance(y, np.ndarray | list):
        return list(y.tolist() if isinstance(y, np.ndarray) else y)
    series = dataframe.into_series(y)
    if series.null_count():
        raise ValueError("a label cannot be missing")
    return series.to_list()


def like(X: Frame, values: Floats, columns: Sequence[Any]) -> Frame:
    if isinstance(X, np.ndarray):
        return values.copy()
    return dataframe.to_native_frame(values, like=dataframe.into_frame(X), columns=columns)


def series_like(X: Frame, values: list[Any]) -> Series:
    if isinstance(X, np.ndarray):
        return np.array(values)
    return dataframe.to_native_series(values, name=None, like=dataframe.into_frame(X))
