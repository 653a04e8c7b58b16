"""Cabinets, shelves and fireplaces. Their backs are on y=0."""

from random import Random

from .. import finishes as f
from ..finishes import Finish
from ..model import Model
from ..shapes import create_box, create_cylinder, create_sphere, create_tube, smooth_polyline
from ..style import Style
from . import decor
from .common import build_frame, build_legs, build_panel, list_interval_centers


def build_cabinet_front(
    style: Style,
    finish: Finish,
    width: float,
    height: float,
    handle: tuple[float, float] | None = None,
) -> Model:
    """A door or drawer front. `handle` is a door handle's (x, z); a drawer's is centered."""
    width, height = width - 0.006, height - 0.006
    model = build_panel(finish, width, height, 0.012 if style.classic else 0.018)
    x, z = handle or (0, height / 2)
    if style.classic:
        model.attach_model(
            build_frame(finish, width, height, min(0.055, height / 5), 0.008), (0, 0.012, 0)
        )
        return model.add_shape(
            style.metal, create_sphere(0.015, 10).scale_by(1, 1.3, 1), (x, 0.028, z)
        )
    bar = smooth_polyline(
        [(-0.06, 0.015, 0), (-0.06, 0.045, 0), (0.06, 0.045, 0), (0.06, 0.015, 0)], 1
    )
    return model.add_shape(
        style.metal, create_tube(bar, 0.005), (x, 0, z), roll=90 if handle else 0
    )


def build_doors(
    style: Style, finish: Finish, width: float, height: float, count: int, handle_z: float
) -> Model:
    """A row of doors that open in pairs, with handles `handle_z` above their lower edge."""
    model, bay = Model("doors"), width / count
    for index, x in enumerate(list_interval_centers(count, width)):
        handle = ((bay / 2 - 0.04) * (-1) ** index, handle_z)
        model.attach_model(build_cabinet_front(style, finish, bay, height, handle), (x, 0, 0))
    return model


def build_cabinet(
    name: str, rng: Random, style: Style, width: float, height: float, drawer_rows: int = 0
) -> Model:
    """A sideboard with doors, or a chest with `drawer_rows` rows of drawers."""
    depth, lift = 0.44, 0.15
    finish = rng.choice([style.wood, style.wood, style.cabinet])
    body = height - lift - 0.025
    model = Model(name).attach_model(
        build_legs(style, width - 0.06, depth - 0.06, lift + 0.005), (0, depth / 2, 0)
    )
    model.add_shape(
        finish, create_box(width - 0.02, depth - 0.02, body), (0, depth / 2 - 0.005, lift)
    )
    model.add_shape(
        style.wood, create_box(width, depth + 0.02, 0.025), (0, depth / 2 + 0.01, height - 0.025)
    )
    face, inner = depth - 0.015, width - 0.04
    if not drawer_rows:
        row = build_doors(
            style, finish, inner, body - 0.015, max(2, round(width / 0.48)), body * 0.62
        )
        return model.attach_model(row, (0, face, lift + 0.01))
    columns, pitch = 1 + (width > 0.95), (body - 0.015) / drawer_rows
    for x in list_interval_centers(columns, inner):
        for index in range(drawer_rows):
            drawer = build_cabinet_front(style, finish, inner / columns, pitch)
            model.attach_model(drawer, (x, face, lift + 0.01 + index * pitch))
    return model


def build_sideboard(rng: Random, style: Style, width: float, drawer_rows: int = 0) -> Model:
    """Ornaments stand at one end and leave the rest of the top for a lamp."""
    height = rng.uniform(0.72, 0.85)
    model = build_cabinet(
        "dresser" if drawer_rows else "sideboard", rng, style, width, height, drawer_rows
    )
    model.attach_model(decor.build_ornament(rng, style), (width / 2 - 0.17, 0.24, height))
    if width > 1.55:
        model.attach_model(decor.build_book_stack(rng, style), (width / 2 - 0.48, 0.24, height), 5)
    return model


def build_media_unit(rng: Random, style: Style) -> Model:
    model = build_cabinet("media unit", rng, style, 1.7, 0.48, 1)
    model.add_shape(f.BLACK, create_box(0.4, 0.2, 0.012), (0, 0.2, 0.48))
    model.add_shape(f.BLACK, create_box(0.08, 0.03, 0.15), (0, 0.17, 0.49))
    return model.attach_model(decor.build_screen(1.15), (0, 0.18, 0.56))


def build_wardrobe(style: Style, count: int, mirrored: bool) -> Model:
    width = count * 0.5
    model = Model("wardrobe").add_shape(style.cabinet, create_box(width, 0.56, 2.1), (0, 0.28, 0))
    model.add_shape(style.cabinet, create_box(width + 0.04, 0.61, 0.04), (0, 0.305, 2.1))
    model.attach_model(
        build_doors(style, style.cabinet, width - 0.02, 2.0, count, 1.0), (0, 0.56, 0.09)
    )
    if mirrored:
        for x in list_interval_centers(count, width - 0.02):
            model.attach_model(build_panel(f.MIRROR, 0.35, 1.84, 0.012), (x, 0.57, 0.17))
    return model


def build_bookcase(rng: Random, style: Style, bay_count: int, level_count: int = 5) -> Model:
    finish = style.cabinet if style.classic else style.wood
    bay, depth, pitch = 0.72, 0.32, 0.38
    width, height = bay_count * bay, level_count * pitch + 0.085
    model = Model("bookcase").attach_model(build_panel(finish, width, height - 0.01))
    model.add_shape(finish, create_box(width, depth - 0.04, 0.06), (0, depth / 2, 0))
    for x in list_interval_centers(bay_count + 1, width + bay):
        model.add_shape(finish, create_box(0.028, depth, height + 0.002), (x, depth / 2, 0))
    for level in range(level_count + 1):
        z = 0.06 + level * pitch
        model.add_shape(finish, create_box(width, depth - 0.02, 0.025), (0, depth / 2, z))
        for x in list_interval_centers(bay_count, width) if level < level_count else ():
            model.attach_model(decor.build_book_row(rng, style, bay - 0.05), (x, 0.17, z + 0.025))
    return model


def build_wall_shelves(rng: Random, style: Style, width: float) -> Model:
    model = Model("wall shelves")
    for z in (0, 0.4):
        model.add_shape(style.wood, create_box(width, 0.24, 0.03), (0, 0.12, z))
        model.attach_model(decor.build_book_row(rng, style, width - 0.06), (0, 0.125, z + 0.03))
    return model


def build_fireplace(rng: Random, style: Style) -> Model:
    soot = f.create_matte("1c1a19")
    model = Model("fireplace").add_shape(style.stone, create_box(1.5, 0.5, 0.04), (0, 0.25, 0))
    model.attach_model(build_panel(soot, 0.9, 0.8), (0, 0, 0.04))
    model.attach_model(build_frame(f.BLACK, 0.9, 0.78, 0.06, 0.02), (0, 0.2, 0.04))
    for x in (-0.56, 0.56):
        model.add_shape(style.trim, create_box(0.24, 0.26, 0.78), (x, 0.13, 0.04))
        model.add_shape(style.trim, create_box(0.28, 0.29, 0.14), (x, 0.145, 0.041))
        model.attach_model(build_frame(style.trim, 0.16, 0.54, 0.02, 0.01), (x, 0.26, 0.23))
    model.add_shape(style.trim, create_box(1.38, 0.27, 0.24), (0, 0.135, 0.82))
    model.add_shape(style.trim, create_box(1.52, 0.34, 0.05, 0.012), (0, 0.17, 1.06))
    for y, z, yaw in ((0.07, 0.085, 2), (0.15, 0.085, -3), (0.11, 0.16, 5)):
        log = create_cylinder(0.045, 0.5, 10).translate_by(0, 0, -0.25)
        model.add_shape(style.wood, log, (0, y, z), yaw, roll=90)
    model.attach_model(decor.build_candlesticks(style), (-0.55, 0.17, 1.11))
    return model.attach_model(decor.build_vase(rng, style, 0.24), (0.56, 0.17, 1.11))


def build_coat_stand(style: Style) -> Model:
    model = Model("coat stand").add_shape(style.metal, create_cylinder(0.18, 0.025))
    model.add_shape(style.wood, create_cylinder(0.02, 1.72, 12), (0, 0, 0.02))
    for index in range(6):
        z = 1.55 - 0.25 * (index % 2)
        hook = smooth_polyline([(0, 0, z), (0, 0.13, z + 0.02), (0, 0.18, z + 0.14)])
        model.add_shape(style.wood, create_tube(hook, 0.009), yaw=60 * index)
        model.add_shape(
            style.metal, create_sphere(0.016, 10).translate_by(0, 0.18, z + 0.14), yaw=60 * index
        )
    return model
