"""Signatures that identify a mesh across file formats, vertex orders, poses and uniform scales.

A signature is a list of area-weighted moments, which are compared with a tolerance. That of a
built-in asset ends with its name, because some built-ins differ only in size and materials.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

_PREFIX = "1:"  # the version; signatures of different versions never match
_TOLERANCE = 0.004  # of each moment
_GRID_DIMENSIONS = 3  # the number of leading moments by which signatures are indexed
_CHUNK_SIZE = 1 << 16
_BACKDROP_DISTANCE_RATIO = 3
# Dunavant's quadrature is exact to degree 4, so the moments do not depend on the triangulation.
_QUADRATURE_WEIGHTS = np.repeat([0.223381589678011, 0.109951743655322], 3)
_QUADRATURE_POINTS = np.vstack(
    [value + (1 - 3 * value) * np.eye(3) for value in (0.445948490915965, 0.091576213509771)]
)


class _Signature(NamedTuple):
    moments: tuple[float, ...] = ()
    builtin_name: str = ""


def compute_geometry_signature(triangles: np.ndarray) -> str:
    """Return the signature of (n, 3, 3) `triangles`, or "" if they have no area."""
    triangles = triangles[np.isfinite(triangles).all(axis=(1, 2))]
    if not (moments := _compute_moments(triangles)):
        return ""
    # A sky dome or a ground plane would dominate the moments of the room inside it.
    foreground = _remove_backdrop(triangles)
    moments += _compute_moments(foreground) if len(foreground) < len(triangles) else []
    return _PREFIX + ",".join(f"{moment:.4f}" for moment in moments)


def add_builtin_name(signature: str, name: str) -> str:
    """Return a signature that matches no other built-in, but still matches an exported copy."""
    return f"{signature};{name}" if signature else ""


def is_same_geometry(first: str, second: str) -> bool:
    """Compare two signatures. An empty or malformed signature matches nothing."""
    return _is_match(_parse_signature(first), _parse_signature(second))


def group_by_geometry(signatures: Sequence[str]) -> list[list[int]]:
    """Partition the indices of `signatures` into the connected components of `is_same_geometry`.

    Groups are ordered by their first index. A grid index keeps the run time near-linear.
    """
    parents = list(range(len(signatures)))

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    grid: dict[tuple[int, ...], dict[_Signature, int]] = {}
    for index, signature in enumerate(map(_parse_signature, signatures)):
        if not signature.moments:
            continue
        cell = tuple(int(moment // _TOLERANCE) for moment in signature.moments[:_GRID_DIMENSIONS])
        for neighbor in itertools.product(*((value - 1, value, value + 1) for value in cell)):
            for other, other_index in grid.get(neighbor, {}).items():
                if _is_match(signature, other):
                    parents[find_root(index)] = find_root(other_index)
        grid.setdefault(cell, {}).setdefault(signature, index)
    groups: dict[int, list[int]] = {}
    for index in range(len(signatures)):
        groups.setdefault(find_root(index), []).append(index)
    return list(groups.values())


def _parse_signature(signature: str) -> _Signature:
    numbers, _, builtin_name = signature.removeprefix(_PREFIX).partition(";")
    try:
        moments = tuple(map(float, numbers.split(",")))
    except ValueError:
        return _Signature()
    is_valid = signature.startswith(_PREFIX) and all(abs(moment) < 1e9 for moment in moments)
    return _Signature(moments, builtin_name) if is_valid else _Signature()


def _is_match(first: _Signature, second: _Signature) -> bool:
    """If only one signature has foreground moments, those of the whole mesh decide."""
    if first.builtin_name and second.builtin_name and first.builtin_name != second.builtin_name:
        return False
    pairs = zip(first.moments, second.moments, strict=False)
    return bool(first.moments and second.moments) and all(abs(a - b) < _TOLERANCE for a, b in pairs)


def _remove_backdrop(triangles: np.ndarray) -> np.ndarray:
    """Remove a minority of triangles that extend much farther from the center than all others."""
    center = triangles.mean(axis=(0, 1), dtype=np.float64).astype(triangles.dtype)
    distances = np.linalg.norm(triangles - center, axis=2).max(axis=1)
    outer_half = np.sort(distances)[len(distances) // 2 :]
    (gaps,) = np.nonzero(outer_half[1:] > _BACKDROP_DISTANCE_RATIO * outer_half[:-1])
    return triangles[distances <= outer_half[gaps[0]]] if len(gaps) else triangles


def _iter_chunks(triangles: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield vertices, areas and unit normals in double precision, with bounded memory."""
    for start in range(0, len(triangles), _CHUNK_SIZE):
        vertices = triangles[start : start + _CHUNK_SIZE].astype(np.float64)
        normals = np.cross(vertices[:, 1] - vertices[:, 0], vertices[:, 2] - vertices[:, 0])
        lengths = np.linalg.norm(normals, axis=1)
        yield vertices, lengths / 2, normals / np.maximum(lengths, 1e-300)[:, None]


def _compute_moments(triangles: np.ndarray) -> list[float]:
    """Return rotation invariants about the centroid, in units of the RMS radius."""
    total_area, weighted_center = 0.0, np.zeros(3)
    for vertices, areas, _ in _iter_chunks(triangles):
        total_area += areas.sum()
        weighted_center += areas @ vertices.mean(axis=1)
    if not total_area:
        return []
    covariance, normal_covariance, mixed_moment = np.zeros((3, 3, 3))
    third_moment, fourth_moment = np.zeros(3), 0.0
    for vertices, areas, normals in _iter_chunks(triangles):
        vertices -= weighted_center / total_area
        area_fractions = areas / total_area
        points = (_QUADRATURE_POINTS @ vertices).reshape(-1, 3)
        weights = np.outer(area_fractions, _QUADRATURE_WEIGHTS).ravel()
        squared_radii = np.einsum("ij,ij->i", points, points)
        covariance += (points.T * weights) @ points
        third_moment += (weights * squared_radii) @ points
        fourth_moment += weights @ squared_radii**2
        normal_covariance += (normals.T * area_fractions) @ normals
        plane_offsets = np.einsum("ij,ij->i", normals, vertices[:, 0])
        mixed_moment += (normals.T * area_fractions * plane_offsets**2) @ normals
    variance = np.trace(covariance)
    return [
        np.log(total_area / variance) / 2,
        *np.sqrt(np.linalg.eigvalsh(covariance / variance).clip(0))[:2],
        np.log(fourth_moment / variance**2) / 2,
        np.arcsinh(np.linalg.norm(third_moment) / variance**1.5),
        *np.linalg.eigvalsh(normal_covariance)[::2],
        *np.linalg.eigvalsh(mixed_moment / variance),
    ]
