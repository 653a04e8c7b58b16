"""Reads the record of a prepared directory of any asset kind."""

from pathlib import Path

from ..assets.record import RECORD_FILE, PreparedRecord, read_record
from ..fixtures.record import RECORD_FILE as FIXTURE_RECORD_FILE
from ..fixtures.record import FixtureRecord, is_prepared, read_fixture


def get_record_path(directory: Path) -> Path:
    return directory / (FIXTURE_RECORD_FILE if is_prepared(directory) else RECORD_FILE)


def has_record(directory: Path) -> bool:
    return get_record_path(directory).is_file()


def read_asset_record(directory: Path | str) -> FixtureRecord | PreparedRecord:
    directory = Path(directory)
    return read_fixture(directory) if is_prepared(directory) else read_record(directory)
