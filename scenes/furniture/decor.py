"""Books, ornaments, pictures, mirrors and rugs."""

from random import Random

from .. import finishes as f
from ..model import Model
from ..shapes import (
    create_box,
    create_cylinder,
    create_lathe,
    create_rounded_slab,
    create_sphere,
    create_torus,
    create_tube,
    list_circle_points,
    smooth_profile,
)
from ..style import Style
from . import plants
from .common import build_frame, build_panel, list_interval_centers

RUG_THICKNESS = 0.004  # Thin, as furniture stands on the floor beneath it.
BOOK_COLORS = ("33383f", "8a3d32", "d9d2c0", "b79b6a", "46604f")
VASE_RADII = (
    (0.2, 0.42, 0.36, 0.1, 0.13),
    (0.16, 0.22, 0.34, 0.3, 0.14),
    (0.24, 0.3, 0.26, 0.08, 0.07, 0.09),
    (0.2, 0.2, 0.2, 0.2),
)


def build_vase(rng: Random, style: Style, height: float) -> Model:
    radii = rng.choice(VASE_RADII)
    outline = smooth_profile(
        [(r * height, height * n / (len(radii) - 1)) for n, r in enumerate(radii)]
    )
    mouth = outline[-1][0] * 0.8
    shape = create_lathe([*outline, (mouth, height), (mouth * 0.8, height * 0.85)], 20)
    return Model("vase").add_shape(f.create_glaze(rng.choice(style.colors)), shape)


def build_ornament(rng: Random, style: Style) -> Model:
    """An ornament for the end of a table top, at most 0.4 m wide."""
    choice = rng.randrange(4)
    if choice == 0:
        return build_candlesticks(style)
    if choice == 1:
        return plants.build_succulent(rng, f.create_glaze(style.colors[2]))
    return build_vase(rng, style, 0.24).attach_model(plants.build_sprigs(rng), (0, 0, 0.19))


def build_candlesticks(style: Style) -> Model:
    model = Model("candlesticks")
    for x, height in ((-0.05, 0.2), (0.05, 0.13)):
        outline = [(0.04, 0), (0.008, 0.02), (0.007, height - 0.03), (0.018, height)]
        model.add_shape(style.metal, create_lathe(outline, 14), (x, x / 2, 0))
        model.add_shape(
            f.create_matte("e6dfcc"), create_cylinder(0.01, 0.15, 10), (x, x / 2, height)
        )
    return model


def build_mug(style: Style) -> Model:
    finish = f.create_glaze(style.colors[1])
    cup = create_lathe([(0.034, 0), (0.04, 0.01), (0.04, 0.09), (0.036, 0.09), (0.034, 0.02)], 16)
    return (
        Model("mug")
        .add_shape(finish, cup)
        .add_shape(finish, create_torus(0.024, 0.005, 12), (0.052, 0, 0.048), tilt=90)
    )


def build_bowl(style: Style, radius: float) -> Model:
    outside = smooth_profile([(radius * 0.4, 0), (radius * 0.85, 0.015), (radius, 0.075)])
    inside = [(radius * 0.94, 0.075), (radius * 0.75, 0.03), (radius * 0.3, 0.015)]
    return Model("bowl").add_shape(
        f.create_glaze(style.colors[2]), create_lathe([*outside, *inside])
    )


def build_fruit_bowl(style: Style) -> Model:
    model = build_bowl(style, 0.15)
    locations = [(x, y, 0.055) for x, y in list_circle_points(0.065, 5)] + [(0, 0, 0.095)]
    for index, location in enumerate(locations):
        model.add_shape(
            f.create_paint(("dd8422", "9db33c", "b3302a")[index % 3]),
            create_sphere(0.038, 12),
            location,
        )
    return model


def build_book_stack(rng: Random, style: Style) -> Model:
    model, z = Model("books"), 0.0
    for index in range(rng.randint(2, 4)):
        width, depth, thickness = (
            0.26 - 0.02 * index,
            0.19 - 0.012 * index,
            rng.uniform(0.02, 0.035),
        )
        cover, yaw = f.create_paint(rng.choice(BOOK_COLORS + style.colors), 0.6), rng.uniform(-8, 8)
        model.add_shape(cover, create_box(width, depth, thickness, 0.002), (0, 0, z), yaw)
        pages = create_box(width + 0.002, depth - 0.006, thickness - 0.007, 0).translate_by(
            0, -0.004, 0.0035
        )
        model.add_shape(f.create_matte("e2dccb"), pages, (0, 0, z), yaw)
        z += thickness
    return model


def build_book_row(rng: Random, style: Style, width: float) -> Model:
    """A row of books from one end, and an ornament in the space that is left."""
    model, side = Model("shelf load"), rng.choice([-1, 1])
    filled, limit = 0.0, rng.choice([width - 0.06, width - 0.32, width - 0.32, width * 0.3])
    while filled < limit:
        cover = f.create_paint(rng.choice(BOOK_COLORS + style.colors), 0.6)
        height, depth = rng.uniform(0.18, 0.28), rng.uniform(0.14, 0.19)
        for _ in range(rng.randint(1, 3)):
            thickness = rng.uniform(0.02, 0.042)
            if filled < limit:
                location = (side * (width / 2 - filled - thickness / 2), 0, 0)
                model.add_shape(
                    cover, create_box(thickness, depth, height + rng.uniform(0, 0.015), 0), location
                )
                filled += thickness + 0.003
    if width - filled > 0.27:
        extra = rng.choice(
            [build_vase(rng, style, rng.uniform(0.16, 0.26)), build_bowl(style, 0.1)]
        )
        model.attach_model(extra, (-side * filled / 2, 0, 0))
    return model


def build_screen(width: float) -> Model:
    model = build_panel(f.BLACK, width, width * 0.58, 0.025)
    return model.attach_model(
        build_panel(f.create_glaze("0b0c0e"), width - 0.02, width * 0.58 - 0.025, 0.002),
        (0, 0.025, 0.015),
    )


def build_picture(rng: Random, style: Style, width: float, height: float) -> Model:
    """A framed abstract print in the room's colors."""
    model = Model("picture").attach_model(
        build_frame(rng.choice([style.wood, style.metal]), width, height, 0.024, 0.03)
    )
    model.attach_model(
        build_panel(f.create_matte("e6e3da"), width - 0.03, height - 0.03), (0, 0, 0.015)
    )
    margin = 0.04 + 0.08 * min(width, height)
    width, height = width - 2 * margin, height - 2 * margin
    first, second, pale = style.colors
    inks = [f.create_matte(code) for code in rng.sample([first, second, "33383f", "c7ab82"], 4)]
    design = rng.randrange(3)
    background = (
        f.create_printed_pattern("blots", pale, first, 0.3 * min(width, height))
        if design == 0
        else f.create_matte(pale)
    )
    model.attach_model(build_panel(background, width, height, 0.002), (0, 0.012, margin))
    if design == 1:
        for index, ink in enumerate(inks[:3]):
            band = build_panel(
                ink, width, height * (0.6 - 0.2 * index + rng.uniform(-0.05, 0.05)), 0.001
            )
            model.attach_model(band, (0, 0.014 + 0.001 * index, margin))
        sun = (width * rng.uniform(-0.3, 0.3), 0.014, margin + height * 0.8)
        model.add_shape(inks[3], create_cylinder(0.11 * min(width, height), 0.001), sun, tilt=-90)
    for index, ink in enumerate(inks if design == 2 else inks[:1] * (design == 0)):
        radius = min(width, height) * (0.36 - 0.07 * index)
        x, z = (rng.uniform(-1, 1) * (size / 2 - radius) for size in (width, height))
        location = (x, 0.014 + 0.001 * index, margin + height / 2 + z)
        model.add_shape(ink, create_cylinder(radius, 0.001, 32), location, tilt=-90)
    return model


def build_pictures(rng: Random, style: Style, width: float) -> Model:
    """One wide picture or a row of upright ones."""
    count = rng.randint(1, 3) if width > 1.1 else 1
    picture_width = min(width / count - 0.08, 1.25)
    height = 0.78 if count == 1 else min(picture_width * 1.3, 0.8)
    model = Model("pictures")
    for x in list_interval_centers(count, width):
        model.attach_model(build_picture(rng, style, picture_width, height), (x, 0, 0))
    return model


def build_mirror(style: Style, width: float, height: float) -> Model:
    finish, bar = (style.wood, 0.07) if style.classic else (style.metal, 0.025)
    model = Model("mirror").attach_model(build_frame(finish, width, height, bar, 0.035))
    return model.attach_model(
        build_panel(f.MIRROR, width - bar, height - bar, 0.015), (0, 0, bar / 2)
    )


def build_round_mirror(style: Style, radius: float) -> Model:
    model = Model("mirror").add_shape(
        f.MIRROR, create_cylinder(radius, 0.018, 48), (0, 0, radius), tilt=-90
    )
    return model.add_shape(
        style.metal, create_torus(radius, 0.013, 48), (0, 0.014, radius), tilt=-90
    )


def build_leaning_mirror(style: Style) -> Model:
    return (
        Model("floor mirror")
        .attach_model(build_mirror(style, 0.95, 1.95), tilt=5)
        .align_back_to_wall()
    )


def build_clock(style: Style) -> Model:
    face = Model("clock").add_shape(f.create_matte("e6e3da"), create_cylinder(0.16, 0.025, 32))
    face.add_shape(style.metal, create_torus(0.16, 0.012), (0, 0, 0.02))
    for hour in range(12):
        face.add_shape(
            f.BLACK, create_box(0.006, 0.025, 0.002, 0).translate_by(0, 0.125, 0.025), yaw=30 * hour
        )
    for length, yaw in ((0.08, 125), (0.115, 240)):
        face.add_shape(f.BLACK, create_tube([(0, 0, 0.028), (0, length, 0.028)], 0.004), yaw=yaw)
    return Model("clock").attach_model(face, (0, 0, 0.17), tilt=-90)


def build_rug(rng: Random, style: Style, width: float, depth: float) -> Model:
    first, second, pale = style.colors
    accent = rng.choice([first, second])
    center_finish = rng.choice(
        [
            f.create_printed_pattern("diamonds", pale, accent, 0.42),
            f.create_printed_pattern("diamonds", accent, pale, 0.3),
            f.create_printed_pattern("bands", pale, accent, 0.24),
            f.create_printed_pattern("checks", pale, "b9ad98", 0.2),
            f.create_fabric(pale),
        ]
    )
    model = Model("rug")
    for finish, inset, thickness_fraction in (
        (f.create_fabric(accent), 0, 0.6),
        (f.create_fabric(pale), 0.14, 0.8),
        (center_finish, 0.24, 1),
    ):
        model.add_shape(
            finish,
            create_rounded_slab(
                width - inset, depth - inset, RUG_THICKNESS * thickness_fraction, 0.02, 0, 3
            ),
        )
    return model
