import colour
import numpy as np
import pytest

from lightdata.errors import LumifarmError
from lightdata.photometry import compute_luminance, normalize_luminance
from lightdata.reader import Dataset
from tests.support.synthetic import write_dataset
from trainer.lumictrl.config import PRESETS, RoomsConfig
from trainer.lumictrl.foreground import create_foreground_segmenter, get_surface_mask
from trainer.lumictrl.illuminants import ILLUMINANTS, Illuminant, parse_illuminants
from trainer.lumictrl.metrics import (
    IlluminantEstimate,
    compute_angle,
    create_white_balance,
    estimate_illuminant,
    score_estimates,
)
from trainer.lumictrl.photo_data import create_photo_source
from trainer.lumictrl.prompts import insert_concept_token
from trainer.lumictrl.rendered_data import Passes, RenderedSource
from trainer.lumictrl.scene import WHITE, Scene, to_linear, to_srgb

TUNGSTEN = ILLUMINANTS[0].gains
FULL_MASK = np.ones((16, 16), bool)
WOOD = (np.random.default_rng(0).uniform(0.8, 1, (16, 16, 3)) * [0.4, 0.25, 0.1]).astype("f4")


@pytest.mark.parametrize(
    "illuminant", [*ILLUMINANTS, Illuminant(4200)], ids=lambda illuminant: illuminant.name
)
def test_gains_match_the_black_body_spectrum(illuminant):
    xyz = colour.sd_to_XYZ(colour.sd_blackbody(illuminant.kelvin), method="Integration")
    rgb = colour.XYZ_to_sRGB(xyz / xyz[1], apply_cctf_encoding=False)
    np.testing.assert_allclose(illuminant.gains, rgb / rgb[1], rtol=0.01)


def test_transfer_curve_matches_reference_library():
    values = np.linspace(0, 1, 256)
    np.testing.assert_allclose(to_linear(values), colour.models.eotf_sRGB(values), atol=1e-7)
    np.testing.assert_allclose(to_srgb(to_linear(values)), values, atol=1e-7)


@pytest.mark.parametrize(
    ("text", "kelvin"),
    [(" Tungsten ", 2850), ("SHADE", 7500), ("4200K", 4200), ("4,200 k", 4200), ("6500", 6500)],
)
def test_illuminant_spellings_are_parsed(text, kelvin):
    assert parse_illuminants([text]) == [Illuminant(kelvin)]


@pytest.mark.parametrize(
    ("text", "message"),
    [("tungstem", "did you mean 'tungsten'"), ("", "unknown"), ("2700K", "outside the trained")],
)
def test_unknown_illuminants_are_reported(text, message):
    with pytest.raises(LumifarmError, match=message):
        parse_illuminants([text])


def test_temperatures_blend_in_reciprocal_kelvin():
    assert Illuminant(4200).get_blend_weights() == pytest.approx(
        {ILLUMINANTS[2]: 0.387755, ILLUMINANTS[3]: 0.612245}
    )
    assert Illuminant(7500).get_blend_weights() == {ILLUMINANTS[6]: 1}


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("A Dog and a dog", "A <concept> Dog and a dog"),
        ("a hotdog", "a hotdog"),
        ("[V] puppy and a dog", "<concept> puppy and a dog"),
    ],
)
def test_concept_token_is_inserted_at_the_first_mention(prompt, expected):
    assert insert_concept_token(prompt, "dog") == expected


@pytest.mark.parametrize(
    ("level", "keep_highlights", "error"), [(0.2, False, 0), (0.9, True, 0), (0.9, False, 18.1)]
)
def test_tinting_is_linear_and_can_preserve_highlights(level, keep_highlights, error):
    scene = Scene(
        np.full((16, 16, 3), level, np.float32), FULL_MASK * 1.0, keep_highlights=keep_highlights
    )
    assert compute_angle(to_linear(scene.render_image(TUNGSTEN))[0, 0], TUNGSTEN) == pytest.approx(
        error, abs=0.5
    )


def test_crop_is_centered_on_the_mask_and_edges_follow_it():
    mask = np.pad(np.ones((8, 8), bool), ((4, 4), (50, 6)))
    scene = create_photo_source(np.dstack([mask] * 3).astype("f4"), mask, 16, False).scene
    np.testing.assert_array_equal(scene.foreground, np.pad(np.ones((8, 8)), 4))
    edges = scene.edges
    assert edges.shape == (16, 16, 3) and edges[8, 3:5].max() == 1 and not edges[6:10, 6:10].any()
    with pytest.raises(LumifarmError, match="covers no whole pixel"):
        create_photo_source(np.ones((64, 64, 3), "f4"), np.pad([[True]], (30, 33)), 8, False)


def test_ambient_cast_is_removed_and_albedo_is_preserved():
    passes = Passes(WOOD * np.float32([0.5, 1, 2]), WOOD, FULL_MASK).balance_white()
    light = to_linear(passes.tint_all(gain=0.5).render_image(TUNGSTEN)) / WOOD
    assert compute_angle(np.median(light, axis=(0, 1)), TUNGSTEN) < 0.01


def create_shaded_lamp_passes(shade, openness, sky):
    """Return the passes of a shaded lamp in a wooden room. `openness` is the unshaded fraction."""
    lamp = np.pad(np.ones((3, 3), bool), (0, 13))[..., None]
    light = openness + (1 - openness) * normalize_luminance(shade)
    direct = np.where(lamp, 50 * normalize_luminance(shade), WOOD * light).astype("f4")
    return Passes((np.where(lamp, shade, WOOD) * sky).astype("f4"), direct, ~lamp[..., 0])


@pytest.mark.parametrize("shade", [(0.75, 0.05, 0.03), (0.05, 0.15, 0.7), (0.1, 0.6, 0.1)])
@pytest.mark.parametrize("openness", [0, 0.7, np.linspace(0.2, 0.9, 16)[:, None]], ids=range(3))
def test_shade_tint_is_removed_from_both_passes(shade, openness):
    passes = create_shaded_lamp_passes(shade, openness, sky=(0.95, 1, 1.05))
    assert compute_angle(passes.direct[8, 8] / WOOD[8, 8], WHITE) > 9
    balanced = passes.balance_white()
    for layer in (balanced.direct, balanced.ambient):
        assert max(compute_angle(light, WHITE) for light in (layer / WOOD)[passes.surfaces]) < 5
    assert compute_angle(balanced.direct[0, 0], WHITE) < 0.1  # the lamp's own glow


def test_sampled_rooms_have_no_shade_tint(tmp_path, monkeypatch):
    rooms = RenderedSource(
        [Dataset(write_dataset(tmp_path), "train")], RoomsConfig(light="all"), 16
    )
    red = create_shaded_lamp_passes((0.75, 0.05, 0.03), 0.3, sky=1)
    monkeypatch.setattr(Passes, "read", lambda frame, resolution: red)
    light = to_linear(rooms.sample_scene(np.random.default_rng(0)).render_image(TUNGSTEN)) / WOOD
    assert compute_angle(light[8, 8], TUNGSTEN) < 1


def test_white_shade_or_dark_red_housing_is_not_corrected():
    white = create_shaded_lamp_passes((0.8, 0.8, 0.8), 0.5, sky=(0.5, 1, 2))
    np.testing.assert_allclose(white.balance_white().direct, white.direct, rtol=1e-4)
    dark = np.where(white.surfaces[..., None], white.direct, np.float32([0.2, 0.01, 0.01]))
    assert Passes(white.ambient, dark, white.surfaces).balance_white().direct is dark


def test_room_foreground_excludes_lamps():
    image = np.where(np.eye(16, dtype=bool)[..., None], 1, to_srgb(WOOD * TUNGSTEN))
    np.testing.assert_array_equal(get_surface_mask(image), ~np.eye(16, dtype=bool))
    assert get_surface_mask(np.ones((4, 4, 3))).all()


def test_lamp_tinting_marks_only_lamp_dominated_pixels_as_lit():
    falloff = np.where(np.arange(16) < 14, 1, 0.001).astype("f4")[:, None]
    scene = Passes(WOOD, WOOD * falloff * 0.5, FULL_MASK).tint_lamp(0.85)
    light = to_linear(scene.render_image(TUNGSTEN)) / WOOD
    lit = scene.foreground > 0
    assert not lit[:, 14:].any()
    assert (
        compute_angle(light[8, 15], WHITE) < 2
        and compute_angle(np.median(light[lit], axis=0), TUNGSTEN) < 4
    )
    falloff = np.linspace(0.3, 1, 16, dtype="f4")[:, None]
    scene = Passes(WOOD, WOOD * falloff, FULL_MASK).tint_lamp(0.85)
    lamp_fraction = compute_luminance(scene.tinted) / compute_luminance(
        scene.tinted + scene.untinted
    )
    assert lamp_fraction[scene.foreground > 0].min() >= 0.85 - 1e-5 > lamp_fraction.min()
    assert Passes(WOOD, WOOD * 0.01, FULL_MASK).tint_lamp(0.85) is None


def test_rooms_skip_props(tmp_path):
    data = str(write_dataset(tmp_path / "mixed", shots=3, prop_shots=(2,)))
    rooms = RenderedSource([Dataset(data, "train")], RoomsConfig(), 16)
    scenes = [rooms.sample_scene(np.random.default_rng(seed)) for seed in range(12)]
    assert {bool(scene.untinted.any()) for scene in scenes} == {False, True}
    props = str(write_dataset(tmp_path / "props", shots=2, prop_shots=(0,)))
    with pytest.raises(LumifarmError, match="no finished training view with a lamp"):
        RenderedSource([Dataset(props, "train")], RoomsConfig(), 16)


def remove_tungsten_tint(pixels):
    return to_srgb(to_linear(pixels) / TUNGSTEN)


@pytest.mark.parametrize(
    ("estimator", "surface"),
    [
        ("known-colour", WOOD),
        (f"{__name__}:remove_tungsten_tint", WOOD),
        ("Gray-World", WOOD[..., :1]),
        ("shades-of-grey", WOOD[..., :1]),
    ],
    ids=range(4),
)
def test_estimators_recover_a_tint(estimator, surface):
    mask = np.pad(np.ones((8, 8), bool), 4)
    balance = create_white_balance(estimator, WOOD[mask].mean(axis=0))
    result = score_estimates(
        [estimate_illuminant(to_srgb(surface * TUNGSTEN), mask, balance)], TUNGSTEN
    )
    assert (result.angular_error, result.mse) == pytest.approx((0, 0), abs=0.01)
    assert (
        result.warmth == pytest.approx(np.log2(2.23 / 0.28), abs=0.02) and 0.8 < result.ssim < 0.99
    )


def test_bias_is_the_error_after_object_colors_cancel():
    albedo = np.array([1.2, 1, 0.8])
    scattered = score_estimates([IlluminantEstimate(albedo), IlluminantEstimate(1 / albedo)], WHITE)
    assert (scattered.angular_error, scattered.bias) == pytest.approx((9.37, 0), abs=0.01)
    assert score_estimates([IlluminantEstimate(albedo)] * 2, WHITE).bias == pytest.approx(
        9.27, abs=0.01
    )


def test_white_light_baseline_matches_reference_library():
    errors = [
        score_estimates([IlluminantEstimate(WHITE)], illuminant.gains).angular_error
        for illuminant in ILLUMINANTS
    ]
    assert np.mean(errors) == pytest.approx(15.9, abs=0.05)
    xyz = colour.sRGB_to_XYZ(np.stack([WHITE, TUNGSTEN]), apply_cctf_decoding=False)
    white, warm = colour.XYZ_to_Lab(xyz / xyz[:, 1:2])
    mse = score_estimates([IlluminantEstimate(WHITE)], TUNGSTEN).mse
    assert mse == pytest.approx(np.mean((white - warm) ** 2), rel=0.005)


def test_foreground_is_segmented_in_each_image():
    expected = np.pad(np.ones((16, 16), bool), 8)
    moved = np.roll(expected, 2, axis=1)
    image = np.where(moved[..., None], [0.8, 0.5, 0.2], [0.1, 0.2, 0.4])
    np.testing.assert_array_equal(
        create_foreground_segmenter(PRESETS["tiny"], expected)(image), moved
    )
