import pytest

pytest.importorskip("bpy")

from scenes.content_version import CONTENT_VERSION

from .content_summary import list_changes, read_table, summarize_builtins

UPDATE_COMMAND = "run `python -m tests.scenes.content_summary` to update the stored table"


def test_content_changes_only_with_the_content_version(empty_blend):
    version, stored = read_table()
    assert version == CONTENT_VERSION, f"CONTENT_VERSION changed; {UPDATE_COMMAND}"
    actual = summarize_builtins()
    changes = list_changes(stored, actual)
    assert not changes, (
        f"generated content changed ({'; '.join(changes[:10])}). If that is intended, change "
        "CONTENT_VERSION in scenes/content_version.py, which stops existing datasets with "
        f"built-in assets from resuming, and then {UPDATE_COMMAND}"
    )
    assert actual.keys() == stored.keys(), f"built-ins were added; {UPDATE_COMMAND}"


def test_rounding_errors_are_not_changes():
    stored = {"prop crate": ["0a", 1.0, 2.0, 0.0, 3.0], "prop vase": ["0b", 1.0, 2.0, 0.0, 3.0]}
    assert list_changes(stored, stored | {"prop crate": ["0a", 1.000002, 2.0, 0.0, 3.0]}) == []
    assert list_changes(stored, {"prop crate": ["0c", 1.0001, 2.0, 0.0, 3.0]}) == [
        "prop crate: names and topology",
        "prop crate: vertices",
        "prop vase: removed",
    ]
