"""Orders views so that any prefix is a representative sample of the dataset."""

from collections import Counter
from collections.abc import Iterable

from lightdata.layout import ViewId

_INVERSE_GOLDEN_RATIO = 0.6180339887498949


def interleave_views(views: Iterable[ViewId]) -> list[ViewId]:
    """Return the first view of every shot, then the second view of every shot, and so on.

    Shots are in low-discrepancy order, so any prefix of the result covers the dataset evenly and
    changes little as the dataset grows.
    """
    view_counts: Counter[int] = Counter()
    sort_keys = {}
    for view in sorted(views):
        sort_keys[view] = view_counts[view.shot], view.shot * _INVERSE_GOLDEN_RATIO % 1
        view_counts[view.shot] += 1
    return sorted(sort_keys, key=sort_keys.__getitem__)
