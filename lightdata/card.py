"""The dataset card: a README.md with Hugging Face front matter, counts, licenses and credits."""

import re
from collections import Counter
from itertools import pairwise

from .credits import format_credits_markdown
from .hashing import hash_bytes
from .markdown import escape_markdown, format_table
from .records import Manifest
from .storage.base import Store

CARD_FILE = "README.md"

_CHECKSUM_FOOTER = re.compile(
    rb"(.*)<!-- Lumifarm updates this file until you edit it\. (\w+) -->\n", re.S
)
_POWERS_OF_TEN = ("1K", "10K", "100K", "1M", "10M", "100M", "1B", "10B", "100B")
_SIZE_CATEGORIES = ("n<1K", *(f"{low}<n<{high}" for low, high in pairwise(_POWERS_OF_TEN)))

# The Hub's viewer requires the same members in every sample, and would mix the splits.
_TEMPLATE = """\
---
pretty_name: Lumifarm relighting dataset
license: other
task_categories:
- image-to-image
tags:
- relighting
- synthetic
- blender
- webdataset
- lumifarm
size_categories:
- {size_category}
viewer: false
---

# Lumifarm relighting dataset

Rooms in which a lamp or a prop moves, rendered at {resolution} x {resolution} px. A lamp's \
frame is stored as two scene-linear passes, so it can be relit without rendering again:

```
image = alpha * ambient + gain * direct * tint
```

## Counts

{counts}

These are the recipe's counts. A view that was rejected or is not yet rendered has no shard; \
`lumifarm report` gives the counts on disk. Each view also has a plate, without the lamp or prop.

Assets by kind: {assets}. Held out for the test split: {held_out}.
{notices}
## Reading

```python
from lightdata import Dataset, tone_map

before, after = next(Dataset("PATH_OR_URL", split="train").pairs())
image = tone_map(after.relit(alpha=0.5, gain=2.0))
```

Without Lumifarm, read `shards/*.tar` with the `webdataset` package. A frame's members are \
`KEY.ambient.exr`, `KEY.direct.exr` (not for props), `KEY.mask.png` and `KEY.json`. The shards \
of both splits are in one directory: `split` in `KEY.json` distinguishes them.

## Licenses and credits

{credits}

## Origin

{origin}

`manifest.json` holds the whole recipe and each asset's hash.

"""


def write_card(store: Store, manifest: Manifest) -> None:
    """Create or update the card. A README that the user wrote or edited is kept."""
    body = _format_card(manifest).encode(errors="replace")
    card = body + b"<!-- Lumifarm updates this file until you edit it. %b -->\n" % _hash_card_body(
        body
    )
    try:
        existing = store.read(CARD_FILE).replace(b"\r\n", b"\n")
    except FileNotFoundError:
        store.create(CARD_FILE, card)
        return
    footer_match = _CHECKSUM_FOOTER.fullmatch(existing)
    if existing != card and footer_match and footer_match[2] == _hash_card_body(footer_match[1]):
        store.write(CARD_FILE, card)


def _format_card(manifest: Manifest) -> str:
    counts = _compute_planned_counts(manifest)
    totals = [sum(column) for column in zip(*counts.values(), strict=True)]
    rows = [
        (split, *(f"{number:,}" for number in numbers))
        for split, numbers in (counts | {"all": totals}).items()
    ]
    kinds = Counter(asset.kind for asset in manifest.assets)
    settings = {key: manifest.recipe[key] for key in ("seed", "quality") if key in manifest.recipe}
    origin = manifest.software | settings | {"format": manifest.format}
    origin["identity"] = manifest.identity
    return _TEMPLATE.format(
        size_category=_SIZE_CATEGORIES[max(len(str(totals[-1])) - 3, 0)],
        resolution=manifest.resolution,
        counts=format_table(("split", "shots", "views", "frames"), rows),
        assets=", ".join(f"{kind} {count:,}" for kind, count in kinds.items()),
        held_out=escape_markdown(
            ", ".join(a.name for a in manifest.assets if a.held_out) or "no asset"
        ),
        notices="".join(f"\n- {escape_markdown(notice)}" for notice in manifest.notices) + "\n",
        credits=format_credits_markdown(manifest.assets),
        origin="\n".join(
            f"- {key}: {escape_markdown(str(value))}" for key, value in origin.items()
        ),
    )


def _compute_planned_counts(manifest: Manifest) -> dict[str, list[int]]:
    """Return the numbers of shots, views and frames in each split."""
    sampled_count = manifest.shots - len(manifest.supplied_shots)
    test_count = manifest.count_test_shots(sampled_count)
    per_shot = 1, manifest.cameras, manifest.cameras * manifest.recipe["frames"]
    counts = {
        split: [shots * count for count in per_shot]
        for split, shots in (("train", sampled_count - test_count), ("test", test_count))
    }
    for shot in manifest.supplied_shots:
        shot_counts = 1, len(shot.cameras), len(shot.cameras) * len(shot.poses)
        counts[shot.split] = [a + b for a, b in zip(counts[shot.split], shot_counts, strict=True)]
    return counts


def _hash_card_body(body: bytes) -> bytes:
    return hash_bytes(body)[:16].encode()
