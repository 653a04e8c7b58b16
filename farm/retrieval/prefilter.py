"""Selects the models that CLIP ranks, by their titles, tags and labels."""

from collections.abc import Collection

import pandas as pd

from .catalog import Model
from .text import split_words

_LAMP_PATTERN = (
    "lamp|lampe|lampara|lampada|lampshade|chandelier|sconce|lantern|luminaire|leuchte|spotlight"
    "|candelabra|torchiere|(?:ceiling|wall|pendant|floor|table|desk|hanging|night) light(?:ing)?"
    "|light(?:ing)? fixture"
)
# These mark lamps and lights that are not indoor fixtures. A term in the query is not excluded.
_EXCLUDED_TERMS = ("street", "traffic", "lamp post", "saber", "genie", "aladdin", "car", "tank")
_STOP_WORDS = {"a", "an", "and", "the", "of", "in", "on", "for", "with"}


def select_candidates(
    table: pd.DataFrame, query: str, allowed_licenses: Collection[str], max_count: int
) -> list[Model]:
    """Return lamps, and other models that match every word of `query`, most relevant first."""
    table = table[table["license_id"].isin(allowed_licenses)]
    title = " " + table["title_words"] + " "
    title_and_tags = title + table["tag_words"] + " "
    query_words = set(split_words(query)) - _STOP_WORDS
    lamp_score = (
        _match_words(title, _LAMP_PATTERN) * 2
        + _match_words(title_and_tags, _LAMP_PATTERN)
        + table["has_lamp_label"] * 3
    )
    matches = {word: _match_words(title_and_tags, word) for word in query_words}
    is_eligible = (lamp_score > 0) | (sum(matches.values()) == max(len(query_words), 1))
    if excluded := [term for term in _EXCLUDED_TERMS if not query_words.issuperset(term.split())]:
        is_eligible &= _match_words(title, "|".join(excluded)) == 0
    # "light" and "lamp" apply to every lamp, even if its metadata omits them.
    query_score = sum(match for word, match in matches.items() if word not in ("light", "lamp"))
    scored = table.assign(is_lamp=lamp_score > 0, query_score=query_score, lamp_score=lamp_score)
    ranked = scored[is_eligible].sort_values(
        ["is_lamp", "query_score", "lamp_score", "like_count", "sha256", "page_url"],
        ascending=False,
    )
    candidates = ranked.drop_duplicates("sha256").head(max_count)
    return [Model(**row) for row in candidates[table.columns].to_dict("records")]


def _match_words(texts: pd.Series, pattern: str) -> pd.Series:
    """Return 1 where `pattern` matches whole words of a space-padded text, and 0 elsewhere."""
    return texts.str.contains(f" (?:{pattern}) ").astype(int)
