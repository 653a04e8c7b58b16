"""Surface descriptions. `materials` turns them into Cycles nodes."""

from dataclasses import dataclass

Color = tuple[float, float, float]

MAX_ALBEDO = 0.8  # Whiter surfaces make light paths long and renders slow.


@dataclass(frozen=True)
class Finish:
    """A shader, and optionally a pattern that blends `color` with `second_color`."""

    shader: str  # matte, satin, metal, translucent or glass
    color: Color
    roughness: float = 0.5
    pattern: str = ""
    second_color: Color = (0, 0, 0)
    size: float = 1.0  # The pattern's period, in meters.

    @property
    def label(self) -> str:
        return f"{self.pattern} {self.shader}".strip()


def parse_albedo(hex_code: str, gain: float = 1.0) -> Color:
    """Return the linear albedo of an sRGB hex code."""
    channels = (value / 255 for value in bytes.fromhex(hex_code))
    linear = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    red, green, blue = (min(c * gain, MAX_ALBEDO) for c in linear)
    return red, green, blue


def create_matte(hex_code: str) -> Finish:
    return Finish("matte", parse_albedo(hex_code))


def create_paint(hex_code: str, roughness: float = 0.4) -> Finish:
    return Finish("satin", parse_albedo(hex_code), roughness)


def create_glaze(hex_code: str) -> Finish:
    return create_paint(hex_code, 0.12)


def create_metal(hex_code: str, roughness: float = 0.3) -> Finish:
    return Finish("metal", parse_albedo(hex_code), roughness)


def create_wood(hex_code: str) -> Finish:
    return Finish("satin", parse_albedo(hex_code, 1.15), 0.42, "grain", parse_albedo(hex_code, 0.6))


def create_fabric(hex_code: str) -> Finish:
    return Finish(
        "matte", parse_albedo(hex_code, 1.05), 1, "mottle", parse_albedo(hex_code, 0.82), 0.009
    )


def create_leather(hex_code: str) -> Finish:
    return Finish(
        "satin", parse_albedo(hex_code, 1.15), 0.45, "mottle", parse_albedo(hex_code, 0.7), 0.12
    )


def create_concrete(hex_code: str) -> Finish:
    return Finish(
        "satin", parse_albedo(hex_code, 1.1), 0.38, "mottle", parse_albedo(hex_code, 0.86), 0.35
    )


def create_marble(hex_code: str, vein_hex_code: str) -> Finish:
    return Finish("satin", parse_albedo(hex_code), 0.15, "veins", parse_albedo(vein_hex_code), 0.6)


def create_planks(hex_code: str, width: float = 0.15) -> Finish:
    return Finish(
        "satin", parse_albedo(hex_code, 1.2), 0.33, "planks", parse_albedo(hex_code, 0.72), width
    )


def create_tiles(hex_code: str, size: float = 0.6, pattern: str = "tiles") -> Finish:
    return Finish(
        "satin", parse_albedo(hex_code, 1.05), 0.2, pattern, parse_albedo(hex_code, 0.82), size
    )


def create_bricks(hex_code: str) -> Finish:
    return Finish(
        "matte", parse_albedo(hex_code, 1.15), 1, "bricks", parse_albedo(hex_code, 0.6), 0.075
    )


def create_printed_pattern(
    pattern: str, hex_code: str, second_hex_code: str, size: float
) -> Finish:
    """Cloth or paper in two colors."""
    return Finish("matte", parse_albedo(hex_code), 1, pattern, parse_albedo(second_hex_code), size)


def create_polished_pattern(
    pattern: str, hex_code: str, second_hex_code: str, size: float
) -> Finish:
    """Stone or ceramic in two colors."""
    return Finish(
        "satin", parse_albedo(hex_code), 0.22, pattern, parse_albedo(second_hex_code), size
    )


def create_translucent(hex_code: str) -> Finish:
    """One sheet of cloth, paper or opal glass that glows when lit from behind."""
    return Finish("translucent", parse_albedo(hex_code))


GLASS = Finish("glass", (1, 1, 1), 0.0)
MIRROR = Finish("metal", (0.85, 0.86, 0.86), 0.0)
BRASS = create_metal("d9b56e", 0.28)
CHROME = create_metal("dcdee0", 0.14)
STEEL = create_metal("b9bbbd", 0.36)
COPPER = create_metal("dc9570", 0.26)
BLACK = create_paint("232325")
WHITE = create_paint("ebe9e4")
