"""The licenses under which a model may be fetched. Any other license is rejected."""

# By SPDX identifier, with Sketchfab's and GitHub's names. Preparation modifies a model, so
# "no derivatives" licenses are never allowed.
_COMMERCIAL = {
    "CC0-1.0": ("cc0", "Creative Commons Zero v1.0 Universal"),
    "CC-BY-4.0": ("by", "Creative Commons Attribution 4.0 International"),
    "CC-BY-SA-4.0": ("by-sa", "Creative Commons Attribution Share Alike 4.0 International"),
    "MIT": ("MIT License",),
    "Apache-2.0": ("Apache License 2.0",),
    "BSD-2-Clause": ('BSD 2-Clause "Simplified" License',),
    "BSD-3-Clause": ('BSD 3-Clause "New" or "Revised" License',),
    "ISC": ("ISC License",),
    "Zlib": ("zlib License",),
    "Unlicense": ("The Unlicense",),
}
_NON_COMMERCIAL = {"CC-BY-NC-4.0": ("by-nc",), "CC-BY-NC-SA-4.0": ("by-nc-sa",)}
_SPDX_IDS_BY_NAME = {
    name.casefold(): spdx_id
    for spdx_id, names in (_COMMERCIAL | _NON_COMMERCIAL).items()
    for name in (spdx_id, *names)
}


def get_spdx_id(name: object) -> str:
    """Return "" for an unknown license. In Sketchfab's files, "(URL)" follows the name."""
    return _SPDX_IDS_BY_NAME.get(str(name).partition(" (http")[0].strip().casefold(), "")


def get_allowed_licenses(non_commercial: bool) -> set[str]:
    return {*_COMMERCIAL, *(_NON_COMMERCIAL if non_commercial else ())}
