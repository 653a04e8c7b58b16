"""`retrieval.json`: the fixtures that `fetch` has added to a directory, and their scores."""

from dataclasses import dataclass
from pathlib import Path

from blender_addon.library.json_index import JsonIndex
from lightdata.records import Credit

HISTORY_FILE = "retrieval.json"


@dataclass(frozen=True)
class HistoryEntry:
    """The field names are stored keys."""

    folder: str  # the name of the fixture's directory
    query: str
    clip_model: str
    score: float
    judged_by: str  # "thumbnail" or "preview"; scores of the two are not comparable
    sha256: str  # of the downloaded file
    credit: Credit


def open_history(directory: Path) -> JsonIndex[HistoryEntry]:
    return JsonIndex(
        directory / HISTORY_FILE, "picks", HistoryEntry, lambda entry: (entry.folder, entry.sha256)
    )
