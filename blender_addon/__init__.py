"""Lumifarm's Blender side: an ordinary package, and an extension when Blender loads it as one."""


def register() -> None:
    from .ui import registration

    registration.register()


def unregister() -> None:
    from .ui import registration

    registration.unregister()
