import pytest

from lightdata.errors import LumifarmError
from lightdata.outputs import protect_output, protect_output_directory


def write_file(path, text, overwrite=False):
    with protect_output(path, overwrite):
        path.write_text(text)


def write_directory(directory, names, overwrite=False):
    with protect_output_directory(directory, overwrite) as staged:
        for name in names:
            (staged / name).parent.mkdir(exist_ok=True)
            (staged / name).write_text("output")


def test_only_an_unmodified_output_is_replaced(tmp_path):
    path = tmp_path / "a.txt"
    write_file(path, "first")
    write_file(path, "second")
    path.write_text("edited")
    with pytest.raises(LumifarmError, match=r"a\.txt exists.*--overwrite"):
        write_file(path, "third")
    assert path.read_text() == "edited"
    write_file(path, "third", overwrite=True)
    write_file(path, "fourth")


def test_a_failure_records_a_partial_output_but_not_an_untouched_file(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("user content")
    with pytest.raises(ZeroDivisionError), protect_output(path, overwrite=True):
        raise ZeroDivisionError
    with pytest.raises(LumifarmError):
        write_file(path, "output")
    with pytest.raises(ZeroDivisionError), protect_output(path, overwrite=True):
        path.write_text("partial")
        raise ZeroDivisionError
    write_file(path, "output")


def test_a_directory_loses_only_its_previous_output(tmp_path):
    write_directory(tmp_path, ["a/1", "b/1"])
    write_directory(tmp_path, ["a/1"])
    assert not (tmp_path / "b").exists()
    (tmp_path / "a" / "notes").write_text("user content")
    with pytest.raises(LumifarmError, match=r"a/notes exists.*--overwrite"):
        write_directory(tmp_path, ["c/1"])
    write_directory(tmp_path, ["c/1"], overwrite=True)
    assert sorted(tmp_path.glob("*/*")) == [tmp_path / "a" / "notes", tmp_path / "c" / "1"]
