"""The size, openings and palette of every built-in room. Held-out rooms come last in their type."""

from .. import finishes as f
from ..style import Style
from .blueprint import Blueprint

OAK = f.create_wood("b58c5c")
ASH = f.create_wood("cbb28a")
TEAK = f.create_wood("94613a")
WALNUT = f.create_wood("66432e")

# fmt: off
BLUEPRINTS = {
    "living_room": (
        Blueprint(
            (5.6, 5.0, 2.8), {"left": "glazed", "front": "single"}, "right",
            style=Style(
                f.create_planks("b48c5e"), f.create_matte("e2ddd3"), f.create_matte("8fa08f"), OAK,
                f.create_fabric("c9c2b4"), ("b5623f", "3f5a5c", "ddd5c4")),
        ),
        Blueprint(
            (6.0, 5.4, 3.1), {"left": "pair", "right": "pair"}, "front", cladding="panels",
            big_mirror=True,
            style=Style(
                f.create_planks("7a5236", 0.1), f.create_matte("ddd6c6"), f.create_matte("46607a"),
                WALNUT, f.create_fabric("b9ad98"), ("9c4a35", "c49a45", "dcd4c2"), metal=f.BRASS,
                classic=True),
        ),
        Blueprint(
            (6.8, 5.6, 3.3), {"left": "tall", "front": "tall"}, "right", ceiling="beams",
            curtains=False,
            style=Style(
                f.create_concrete("a3a09a"), f.create_matte("dcdad5"), f.create_bricks("9c5a43"),
                TEAK, f.create_leather("8a5230"), ("36494f", "b08a4a", "cfc8b8")),
        ),
        Blueprint(
            (6.4, 6.0, 2.7), {"left": "glazed", "front": "wide"}, "corner", cut=(1.8, 1.7),
            cladding="slats", ceiling="downlights",
            style=Style(
                f.create_planks("cdb48c", 0.2), f.create_matte("e4e2dd"), f.create_matte("4a4036"),
                ASH, f.create_fabric("5d6870"), ("c79a3c", "7d9384", "dedad0"), metal=f.STEEL),
        ),
        Blueprint(
            (5.2, 4.8, 2.7), {"left": "wide", "corner": "single"}, "right", cut=(1.4, 1.4),
            angled=True,
            style=Style(
                f.create_tiles("b9805c", 0.33), f.create_matte("e6dcc8"), f.create_matte("dcc39c"),
                WALNUT, f.create_fabric("5b7355"), ("c9803c", "8c3f32", "e0d6bf"), metal=f.COPPER),
        ),
        Blueprint(
            (5.8, 5.2, 3.0), {"left": "tall", "right": "single"}, "front",
            style=Style(
                f.create_planks("a67c52", 0.08), f.create_matte("cdd5cf"),
                f.create_printed_pattern("stripes", "dedbd0", "b4c0b6", 0.2), TEAK,
                f.create_fabric("34506b"), ("c98f7c", "d0b268", "e0dbd0"), metal=f.BRASS,
                classic=True),
        ),
        Blueprint(
            (6.2, 5.5, 2.9), {"left": "glazed", "corner": "single"}, "right", cut=(1.5, 1.5),
            angled=True, big_mirror=True,
            style=Style(
                f.create_polished_pattern("terrazzo", "d3cbbd", "a8553c", 0.05),
                f.create_matte("e3d3cb"), f.create_matte("6e4a5e"), f.create_wood("7d3b2a"),
                f.create_fabric("26706f"), ("d49a8a", "8f8a3c", "e4d9c9"),
                metal=f.create_metal("8c6f4e", 0.42), cabinet=f.create_paint("cbb9a6"),
                stone=f.create_marble("2f5546", "c4d2c6"), trim=f.create_paint("e2d8cc"),
                ceiling=f.create_matte("e6e1db")),
        ),
    ),
    "bedroom": (
        Blueprint(
            (4.8, 4.8, 2.7), {"left": "glazed"}, "right", big_mirror=True,
            style=Style(
                f.create_planks("c2a277"), f.create_matte("e3dfd7"), f.create_matte("7f95a3"), OAK,
                f.create_fabric("a39d92"), ("3f566b", "c79a5a", "e4e1da")),
        ),
        Blueprint(
            (5.0, 5.0, 3.0), {"left": "pair", "right": "single"}, "front", cladding="panels",
            style=Style(
                f.create_planks("6e4a32", 0.1), f.create_matte("e0d6c8"), f.create_matte("53695a"),
                WALNUT, f.create_fabric("c4b59d"), ("a8683f", "8a9a7b", "e5e0d3"), metal=f.BRASS,
                classic=True),
        ),
        Blueprint(
            (4.4, 4.4, 2.6), {"right": "wide", "front": "single"}, "left",
            style=Style(
                f.create_fabric("b3aa9b"), f.create_matte("e5dcd4"), f.create_matte("c4927c"), ASH,
                f.create_fabric("7b7772"), ("8a4b3c", "d2b48c", "e6e0d8"), metal=f.COPPER),
        ),
        Blueprint(
            (5.6, 5.4, 2.7), {"left": "glazed", "front": "single"}, "corner", cut=(1.6, 1.5),
            cladding="slats", ceiling="downlights",
            style=Style(
                f.create_planks("8f8274", 0.2), f.create_matte("d6d4d0"), f.create_matte("35312d"),
                TEAK, f.create_leather("4a4642"), ("b88a3a", "55666b", "dedcd8"),
                cabinet=f.create_paint("8d8c88")),
        ),
        Blueprint(
            (5.3, 4.9, 2.9), {"left": "pair", "front": "single"}, "right", ceiling="beams",
            style=Style(
                f.create_planks("a8794a", 0.18), f.create_matte("e6e0d0"),
                f.create_bricks("d9d3c7"), TEAK, f.create_fabric("6b7f96"),
                ("9b3f38", "44597a", "e3ddcf"), cabinet=f.create_paint("a9b8b0")),
        ),
        Blueprint(
            (5.2, 5.1, 2.8), {"right": "glazed", "front": "single"}, "left",
            style=Style(
                f.create_printed_pattern("mottle", "b58a58", "7e5a35", 0.02),
                f.create_matte("d5d8e0"),
                f.create_printed_pattern("blots", "c9cfdc", "6d7aa3", 0.16),
                f.create_wood("57514b"), f.create_fabric("7a5a86"), ("cf6f55", "3e8478", "e0dfe4"),
                metal=f.create_metal("6f747c", 0.22), cabinet=f.create_paint("c5c9d6"),
                stone=f.create_marble("b98a80", "efe2da"), trim=f.create_paint("d9dbe2"),
                ceiling=f.create_matte("e2e3e6")),
        ),
    ),
    "kitchen": (
        Blueprint(
            (5.2, 5.0, 2.7), {"left": "wide", "front": "glazed"}, "right", curtains=False,
            ceiling="downlights",
            style=Style(
                f.create_planks("bb9868"), f.create_matte("e5e2db"), f.create_matte("e5e2db"), OAK,
                f.create_fabric("8b8578"), ("dfe0da", "5f7a6a", "d9d2c2"), metal=f.BRASS,
                cabinet=f.create_paint("4f6b5c")),
        ),
        Blueprint(
            (4.6, 4.5, 2.8), {"left": "single", "front": "pair"}, "right", curtains=False,
            style=Style(
                f.create_polished_pattern("checks", "dedad0", "3a3a3c", 0.3),
                f.create_matte("e6dfc9"), f.create_matte("e6dfc9"), TEAK, f.create_fabric("a5483a"),
                ("7fa3a8", "b5483a", "e2ddcf"), metal=f.CHROME, cabinet=f.create_paint("e0d9c3"),
                stone=f.create_wood("b08550"), classic=True),
        ),
        Blueprint(
            (6.0, 6.2, 3.0), {"left": "tall", "front": "glazed"}, "right", curtains=False,
            cut=(1.5, 1.8),
            style=Style(
                f.create_tiles("a9a7a2", 0.8), f.create_matte("dddcd8"), f.create_bricks("a0654c"),
                WALNUT, f.create_leather("7a4c2e"), ("c9c8c2", "b5873c", "d5d1c8"),
                cabinet=f.create_paint("33383d")),
        ),
        Blueprint(
            (5.4, 4.9, 2.9), {"right": "single", "front": "pair"}, "left", ceiling="beams",
            style=Style(
                f.create_tiles("b27552", 0.28), f.create_matte("e7e0d2"), f.create_matte("e7e0d2"),
                TEAK, f.create_fabric("c2b08c"), ("d8cfb8", "3c5f8a", "e3dccb"), metal=f.COPPER,
                cabinet=f.create_paint("5c7c9c"), classic=True),
        ),
    ),
    "dining_room": (
        Blueprint(
            (5.4, 4.8, 2.8), {"left": "glazed", "front": "pair"}, "right",
            style=Style(
                f.create_planks("c8ab80", 0.18), f.create_matte("e4e1da"), f.create_matte("b9704f"),
                OAK, f.create_fabric("6d7468"), ("4d6259", "c9a36a", "dfd8c8")),
        ),
        Blueprint(
            (6.0, 5.2, 3.2), {"left": "tall", "front": "pair"}, "right", cladding="panels",
            big_mirror=True,
            style=Style(
                f.create_planks("74492e", 0.09), f.create_matte("dfd5c0"), f.create_matte("7a3634"),
                WALNUT, f.create_fabric("b9a67c"), ("7d3a35", "3f5648", "dbd0b8"), metal=f.BRASS,
                classic=True),
        ),
        Blueprint(
            (5.8, 5.6, 2.7), {"left": "wide", "front": "glazed", "corner": "single"}, "right",
            cut=(1.5, 1.5), angled=True, ceiling="downlights",
            style=Style(
                f.create_marble("d9d6cf", "aaa69f"), f.create_matte("dadbd9"),
                f.create_matte("2f4658"), TEAK, f.create_leather("a06a3c"),
                ("c29a48", "5b7485", "d8d8d4"), metal=f.CHROME),
        ),
        Blueprint(
            (5.2, 4.8, 2.9), {"left": "pair", "right": "pair"}, "front", ceiling="beams",
            style=Style(
                f.create_tiles("b8ab94", 0.5), f.create_matte("e7e2d4"), f.create_bricks("b5a489"),
                TEAK, f.create_fabric("93a08a"), ("6f8560", "b9733f", "e0d9c6")),
        ),
    ),
    "office": (
        Blueprint(
            (4.8, 4.6, 2.7), {"left": "glazed"}, "right", big_mirror=True,
            style=Style(
                f.create_planks("b99a72"), f.create_matte("e2e1dc"), f.create_matte("c9b27c"), ASH,
                f.create_fabric("48545f"), ("3d6a73", "c46a3d", "dedbd2")),
        ),
        Blueprint(
            (5.2, 5.0, 3.0), {"left": "pair", "right": "single"}, "right",
            style=Style(
                f.create_planks("80573a", 0.1), f.create_matte("d9d2bd"), f.create_matte("3c5547"),
                WALNUT, f.create_leather("6b3524"), ("8a3b30", "b89a55", "d8ceb6"), metal=f.BRASS,
                cabinet=f.create_paint("41594b"), classic=True),
        ),
        Blueprint(
            (6.4, 5.4, 3.0), {"left": "glazed", "front": "wide"}, "corner", cut=(1.7, 1.6),
            ceiling="downlights", curtains=False,
            style=Style(
                f.create_fabric("7f848a"), f.create_matte("e0e1e1"), f.create_concrete("aeaca7"),
                OAK, f.create_fabric("c08a35"), ("35526e", "8aa39b", "dcdcda"), metal=f.STEEL),
        ),
    ),
    "hall": (
        Blueprint(
            (7.0, 3.4, 3.1), {"front": "tall"}, "right", cladding="panels",
            style=Style(
                f.create_polished_pattern("checks", "dcd9d0", "4a4a4c", 0.42),
                f.create_matte("e0dacb"), f.create_matte("aebcc0"), WALNUT,
                f.create_fabric("7c3b36"), ("7c3b36", "3b4f63", "d9cfba"), metal=f.BRASS,
                classic=True),
        ),
        Blueprint(
            (6.6, 3.2, 2.7), {"left": "glazed", "front": "wide"}, "right", big_mirror=True,
            ceiling="downlights", curtains=False,
            style=Style(
                f.create_tiles("8e8d8a", 0.6), f.create_matte("e4e3df"), f.create_matte("d5cdbf"),
                OAK, f.create_leather("96603a"), ("56645a", "b98d4f", "dcd7cb")),
        ),
        Blueprint(
            (6.4, 4.4, 3.0), {"left": "single", "front": "pair"}, "corner", cut=(1.7, 1.3),
            style=Style(
                f.create_planks("9d7048", 0.12), f.create_matte("e5d9bd"),
                f.create_printed_pattern("stripes", "e3dac4", "c9ad78", 0.16), TEAK,
                f.create_fabric("4f6572"), ("9a5438", "4f6572", "ded3ba"), metal=f.BRASS,
                classic=True),
        ),
    ),
}
# fmt: on
