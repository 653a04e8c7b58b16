"""The authors and licenses of a dataset's assets."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .markdown import escape_markdown, format_table
from .records import Asset, AssetKind

NOT_STATED = "not stated"


@dataclass(frozen=True)
class CreditRow:
    """Assets of one kind that share an author, a license and a URL."""

    kind: AssetKind
    names: tuple[str, ...]
    author: str
    license: str
    url: str

    @property
    def is_linkable(self) -> bool:
        return bool(re.fullmatch(r"https?://[^\s<>|`\"\\\x00-\x1f\x7f]+", self.url, re.I))


def build_credit_rows(assets: Iterable[Asset]) -> list[CreditRow]:
    groups: dict[tuple[AssetKind, str, str, str], list[str]] = {}
    for asset in assets:
        credit = asset.credit
        attribution = credit.author or NOT_STATED, credit.licence or NOT_STATED, credit.url
        has_title = credit.title not in ("", asset.name)
        name = f"{asset.name} ({credit.title})" if has_title else asset.name
        groups.setdefault((asset.kind, *attribution), []).append(name)
    return [
        CreditRow(kind, tuple(names), author, license_name, url)
        for (kind, author, license_name, url), names in groups.items()
    ]


def format_credits_markdown(assets: Sequence[Asset]) -> str:
    license_counts = Counter(asset.credit.licence or NOT_STATED for asset in assets)
    introduction = "The images show these assets, whose licenses govern their use and sharing."
    if NOT_STATED in license_counts:
        introduction += " Determine any license that is not stated before you publish."
    rows = [
        (
            row.kind,
            *map(escape_markdown, (", ".join(row.names), row.author, row.license)),
            f"<{row.url}>" if row.is_linkable else escape_markdown(row.url),
        )
        for row in build_credit_rows(assets)
    ]
    count_rows = [
        (escape_markdown(license_name), f"{count:,}")
        for license_name, count in license_counts.most_common()
    ]
    tables = (
        format_table(("license", "assets"), count_rows),
        format_table(("kind", "assets", "author", "license", "source"), rows),
    )
    return "\n\n".join((introduction, *tables))
