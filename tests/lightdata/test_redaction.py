import pytest

from lightdata.redaction import (
    describe_location,
    redact_credit_text,
    redact_location,
    redact_message,
    redact_shared_text,
)


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("ftp://ann:secret@host:21/a/data", "ftp://host:21/a/data"),
        ("s3://KEY:se/c@r?et@bucket/data", "s3://bucket/data"),
        ("https://token@host/data/?signature=1/2", "https://host/data/"),
        ("simplecache::ftp://ann:secret@host/data", "simplecache::ftp://host/data"),
        ("http://host:80/a@b/data", "http://host:80/a@b/data"),
        ("abfs://container@account/data", "abfs://container@account/data"),
        ("/home/ann/why?/data", "/home/ann/why?/data"),
        ("C:\\Users\\ann\\data", "C:\\Users\\ann\\data"),
    ],
)
def test_locations(location, expected):
    assert (redact_location(location), describe_location(location)) == (expected, "data")


def test_a_message_loses_the_password_in_any_position():
    message = "login with p@ss failed for 'ftp://ann:p%40ss@host/a/b'"
    expected = "login with *** failed for 'ftp://host/a/b'"
    assert redact_message(message, "ftp://ann:p%40ss@host/a") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cannot read /home/ann/Acme Corp/a.png: gone", "cannot read a.png: gone"),
        (
            "missing /x/a.png, /y/b.png and ~/z/c.png at 3 m/s",
            "missing a.png, b.png and c.png at 3 m/s",
        ),
        ("no file 'C:\\Users\\ann\\a b.png'", "no file 'a b.png'"),
        ("../../ann/room.blend has no world", "room.blend has no world"),
        ("see ftp://ann:secret@host/ann/data.", "see data."),
        ("ambient / direct in shards/a.tar </b>", "ambient / direct in shards/a.tar </b>"),
    ],
)
def test_shared_text_keeps_only_file_names(text, expected):
    assert redact_shared_text(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CC BY (https://a.test/by/4.0/?id=3)", "CC BY (https://a.test/by/4.0/?id=3)"),
        ("https://ann:secret@a.test/lamp", "https://a.test/lamp"),
        ("https://a.test/lamp?access_token=1", "https://a.test/lamp"),
        ("see /home/ann/license.txt", "see license.txt"),
    ],
)
def test_a_credit_keeps_its_links(text, expected):
    assert redact_credit_text(text) == expected
