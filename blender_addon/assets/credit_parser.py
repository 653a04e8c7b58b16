"""Reads a model's author and license from the model, or from a license file next to it."""

import re
from dataclasses import astuple
from fnmatch import fnmatchcase
from pathlib import Path

from lightdata.records import Credit

from ..core.naming import HDRI_SUFFIXES, MODEL_SUFFIXES, fold_name
from .path_resolution import read_gltf_document

_LICENSE_FILE_PATTERN = re.compile(r"(.*?)[ ._-]*(?:licen[cs]e|copying)(?:\.txt|\.md)?")
_MAX_LICENSE_LENGTH = 20_000
_MAX_FIELD_LENGTH = 300
_URL_PATTERN = r"https?://[^\s)>\]]+"
_LICENSE_PATTERNS = {
    r"\bCC[ -]?0\b|publicdomain/zero|Creative Commons Zero": "CC0",
    r"Permission is hereby granted, free of charge": "MIT",
    r"Apache License,?\s+Version 2\.0": "Apache-2.0",
}


def read_credit(model: Path) -> Credit:
    """Take each field from the glTF extras if it is set there, otherwise from the license file."""
    return _merge_credits(_read_embedded_credit(model), _read_model_license(model))


def add_directory_license(credit: Credit, directory: Path) -> Credit:
    """If `credit` names no license, complete it from a license file in a prepared `directory`."""
    files = [] if credit.licence else list(_find_license_files(directory).values())
    return _merge_credits(credit, _parse_license_file(files[0])) if files else credit


def _merge_credits(preferred: Credit, default: Credit) -> Credit:
    pairs = zip(astuple(preferred), astuple(default), strict=True)
    return Credit(
        *(
            " ".join((embedded or fallback).split())[:_MAX_FIELD_LENGTH]
            for embedded, fallback in pairs
        )
    )


def _read_embedded_credit(model: Path) -> Credit:
    asset = read_gltf_document(model).get("asset")
    if not isinstance(asset, dict):
        return Credit()
    extras = asset.get("extras")
    fields = {"author": asset.get("copyright"), **(extras if isinstance(extras, dict) else {})}
    values = (fields.get(key) for key in ("title", "author", "license", "source"))
    return Credit(*(value if isinstance(value, str) else "" for value in values))


def _find_license_files(directory: Path) -> dict[str, Path]:
    """Return license files by the model name in their file name; "" for the directory's own."""
    return {
        match[1]: file
        for file in sorted(directory.glob("*[lLcC][iIoO][cCpP][eEyY]*"))
        if (match := _LICENSE_FILE_PATTERN.fullmatch(fold_name(file.name))) and file.is_file()
    }


def _read_model_license(model: Path) -> Credit:
    """Prefer a license file named after `model` to the directory's. Ignore other models' files."""
    files = _find_license_files(model.parent)
    file = files.get(fold_name(model.stem)) or files.get(fold_name(model.name))
    if file is None and "" in files and _is_covered_by_directory_license(model, files):
        file = files[""]
    return _parse_license_file(file) if file else Credit()


def _is_covered_by_directory_license(model: Path, license_files: dict[str, Path]) -> bool:
    """The directory's license covers the models that it names, or else its only model."""
    text, stem = _read_license_text(license_files[""]), fold_name(model.stem)
    if patterns := _search_group(r"^[ \t*#-]*files[ \t]*:[ \t]*(\S.*)", text):
        return any(
            fnmatchcase(fold_name(model.name), fold_name(pattern.strip()))
            for pattern in patterns.split(",")
        )
    title_words, stem_words = (
        re.findall(r"[^\W_]+", name) for name in (fold_name(_find_field("title", text)), stem)
    )
    if title_words and title_words == stem_words:
        return True
    # An HDR image next to a model may be its texture, so it does not count as another asset.
    suffixes = MODEL_SUFFIXES + (HDRI_SUFFIXES if fold_name(model.suffix) in HDRI_SUFFIXES else ())
    return not any(
        fold_name(file.suffix) in suffixes
        and not file.name.startswith(".")
        and fold_name(file.stem) != stem
        and license_files.keys().isdisjoint(map(fold_name, (file.stem, file.name)))
        for file in model.parent.iterdir()
    )


def _read_license_text(file: Path) -> str:
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(_MAX_LICENSE_LENGTH)


def _parse_license_file(file: Path) -> Credit:
    text = _read_license_text(file)
    copyright_line = _search_group(
        r"^\W*Copyright (?:\(c\)|©)?[ \d,-]*(?:present )?(\w[^\\\n]*)", text
    )
    return Credit(
        _find_field("title", text),
        _find_field("authors?|(?:original|created|made)(?:/distributed)? by", text)
        or copyright_line,
        _find_field("licen[cs]e(?: type)?", text) or _detect_license(text) or f"see {file.name}",
        _search_group(f"({_URL_PATTERN})", _find_field("source|url", text)),
    )


def _detect_license(text: str) -> str:
    if name := _search_group(r"\b(CC[ -]BY(?:[ -](?:NC|SA|ND))*(?:[ -]\d\.\d)?)", text):
        return name
    if terms := re.search(r"creativecommons\.org/licenses/([a-z-]+)/(\d\.\d)", text):
        return f"CC {terms[1].upper()} {terms[2]}"
    return next(
        (name for pattern, name in _LICENSE_PATTERNS.items() if re.search(pattern, text)), ""
    )


def _find_field(label: str, text: str) -> str:
    return _search_group(rf"^[ \t*#-]*(?:{label})[ \t*]*:[ \t*]*(\S.*)", text)


def _search_group(pattern: str, text: str) -> str:
    match = re.search(pattern, text, re.IGNORECASE | re.MULTILINE)
    return match[1] if match else ""
