"""Comparing the embeddings of illuminant words with those of lighting words and numerals."""

import io

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize

from trainer.lumictrl.encoders import Encoder
from trainer.lumictrl.illuminants import ILLUMINANTS, NAMED_ILLUMINANTS
from trainer.lumictrl.prompts import OBJECTS, append_illuminant, format_prompt

TERM_GROUPS = {
    "named": [illuminant.name for illuminant in NAMED_ILLUMINANTS],
    "kelvin": [f"{illuminant.kelvin}K" for illuminant in ILLUMINANTS],
    "lighting": ["warm", "cool", "lamp", "sunlight", "bright", "dim", "golden", "candle"],
    "numerals": ["2000", "2500", "3000", "4000", "5000", "6000", "7000", "8000"],
}
TOKEN_BY_TERM = {illuminant.name: illuminant.token for illuminant in NAMED_ILLUMINANTS} | {
    f"{e.kelvin}K": e.token for e in ILLUMINANTS
}
CONTRASTS = {
    "named | kelvin": (["named"], ["kelvin"]),
    "named, kelvin | lighting": (["named", "kelvin"], ["lighting"]),
    "kelvin | numerals": (["kelvin"], ["numerals"]),
    "kelvin, numerals | words": (["kelvin", "numerals"], ["named", "lighting"]),
}
LEVELS = ("token", "sentence")

Vectors = dict[str, np.ndarray]  # by group, a row for each term


@torch.no_grad()
def embed_terms(encoder: Encoder, trained: bool) -> dict[str, Vectors]:
    """Return unit vectors by level. If `trained`, an illuminant is written as its learned token."""
    levels: dict[str, Vectors] = {level: {} for level in LEVELS}
    for group, terms in TERM_GROUPS.items():
        words = [TOKEN_BY_TERM.get(term, term) if trained else term for term in terms]
        prompts = [
            [append_illuminant(format_prompt(object_name), word) for object_name in OBJECTS[:4]]
            for word in words
        ]
        tokens = [encoder.embed_term(word) for word in words]
        sentences = [encoder.embed_sentences(texts).mean(dim=0) for texts in prompts]
        for level, vectors in zip(LEVELS, (tokens, sentences), strict=True):
            levels[level][group] = normalize(torch.stack(vectors).cpu().double().numpy())
    return levels


def compute_silhouettes(vectors: Vectors) -> dict[str, float]:
    """Return cosine silhouette scores: 1 if a contrast's sides are apart, at most 0 if they mix."""
    scores = {}
    for name, sides in CONTRASTS.items():
        first, second = (np.concatenate([vectors[group] for group in side]) for side in sides)
        labels = [0] * len(first) + [1] * len(second)
        points = np.concatenate([first, second])
        scores[name] = float(silhouette_score(points, labels, metric="cosine"))
    return scores


def plot_embeddings(embeddings: dict[str, dict[str, Vectors]]) -> bytes:
    """Return a PNG with the first two principal components of each encoder at each level."""
    figure = Figure(figsize=(11, 4 * len(embeddings)), layout="constrained")
    grid = figure.subplots(len(embeddings), len(LEVELS), squeeze=False)
    for row, (name, levels) in zip(grid, embeddings.items(), strict=True):
        for axes, (level, vectors) in zip(row, levels.items(), strict=True):
            components = PCA(2, svd_solver="full").fit(np.concatenate(list(vectors.values())))
            for (group, terms), marker in zip(TERM_GROUPS.items(), "o^sx", strict=True):
                points = components.transform(vectors[group])
                axes.scatter(*points.T, label=group, marker=marker)
                # A name and its temperature may coincide.
                y_offset = -10 if group == "named" else 4
                for term, point in zip(terms, points, strict=True):
                    axes.annotate(
                        term, point, (3, y_offset), textcoords="offset points", fontsize=7
                    )
            axes.set_title(f"{name[-50:]}: {level} level", fontsize=10, parse_math=False)
    grid[0, 0].legend(fontsize=8)
    encoded = io.BytesIO()
    figure.savefig(encoded, format="png", dpi=90)
    return encoded.getvalue()
