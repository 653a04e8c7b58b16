"""The command trees and the argument parser of Lumifarm's programs."""

import argparse
from unittest import mock

import pytest
import typer

import farm.cli.main
import trainer.cli
from blender_addon.pipeline import cli as render_cli

PROGRAMS = {
    "lumifarm": typer.main.get_command(farm.cli.main.app),
    "lumitrain": typer.main.get_command(trainer.cli.app),
}
RENDER_SCRIPT = "farm/render.py"


def get_render_parser():
    """Return the parser that farm/render.py applies to its arguments."""
    patch = mock.patch.object(
        argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit
    )
    with patch as parse_args, pytest.raises(SystemExit):
        render_cli.main([])
    return parse_args.call_args.args[0]
