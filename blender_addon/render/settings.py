"""Cycles settings under which `image = alpha * ambient + gain * direct * tint` holds."""

from typing import Any

from ..core.recipe import Recipe


def apply_transport(scene: Any, recipe: Recipe) -> None:
    """Set the light transport that the passes and `lumifarm blend` share."""
    render, cycles = scene.render, scene.cycles
    render.engine = "CYCLES"
    render.resolution_x = render.resolution_y = recipe.resolution
    render.resolution_percentage = 100
    render.film_transparent = render.use_motion_blur = render.use_border = False
    scene.view_settings.view_transform = "Standard"
    cycles.max_bounces = cycles.diffuse_bounces = cycles.glossy_bounces = recipe.bounces
    cycles.transmission_bounces = cycles.volume_bounces = recipe.bounces
    cycles.transparent_max_bounces = max(recipe.bounces, 64)
    cycles.sample_clamp_direct = cycles.sample_clamp_indirect = 0
    # Both depend on the scene's brightness, which would make the passes depend on each other.
    cycles.use_adaptive_sampling = False
    cycles.light_sampling_threshold = 0
    cycles.use_denoising = False
