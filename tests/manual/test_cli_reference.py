"""docs/cli.md lists exactly the real commands, arguments, options and defaults."""

import re
from dataclasses import dataclass
from enum import EnumType
from typing import get_args, get_type_hints

import pytest

from .pages import Page
from .programs import PROGRAMS, RENDER_SCRIPT, get_render_parser

REFERENCE = Page("docs/cli.md")


@dataclass(frozen=True)
class Parameter:
    flags: frozenset[str]  # empty for a positional argument
    default: str  # in the page's notation: "required", "unset", "off" or "`VALUE`"


def iter_commands(name, command):
    """Yield (full name, command) for each command, and for each group that has options."""
    subcommands = getattr(command, "commands", {})
    if command.params or not subcommands:
        yield name, command
    for subcommand_name, subcommand in subcommands.items():
        yield from iter_commands(f"{name} {subcommand_name}", subcommand)


COMMANDS = dict(pair for item in PROGRAMS.items() for pair in iter_commands(*item))


def create_parameter(names, is_required, default):
    flags = frozenset(name for name in names if name.startswith("-"))
    if is_required:
        return Parameter(flags, "required")
    if default is None or default is False:
        return Parameter(flags, "unset" if default is None else "off")
    if isinstance(default, tuple):  # --part I/N
        default = "/".join(map(str, default))
    return Parameter(flags, f"`{default:g}`" if isinstance(default, float) else f"`{default}`")


def list_actual_parameters(name):
    if name == RENDER_SCRIPT:
        actions = (action for action in get_render_parser()._actions if action.dest != "help")
        return [create_parameter(a.option_strings, a.required, a.default) for a in actions]
    return [
        create_parameter([*option.opts, *option.secondary_opts], option.required, option.default)
        for option in COMMANDS[name].params
    ]


def list_parameter_rows(name):
    rows = REFERENCE.list_table_rows()
    return [row for row in rows if row.section == name and "default" in row.cells]


def parse_flags(row):
    return frozenset(usage.split()[0] for usage in row.names if usage.startswith("-"))


def list_choices(annotation):
    """Return the values of an enum annotation, which may be optional, or [] for another type."""
    types = get_args(annotation) or [annotation]
    return [member.value for type_ in types if isinstance(type_, EnumType) for member in type_]


def sort_options(parameters):
    """Sort options by flag. Positional arguments come first and keep their order."""
    return sorted(parameters, key=lambda parameter: sorted(parameter.flags))


def test_sections_match_commands():
    sections = [heading.strip("`") for heading in REFERENCE.list_headings() if heading[0] == "`"]
    assert sorted(sections) == sorted([*COMMANDS, RENDER_SCRIPT])


@pytest.mark.parametrize("name", [*COMMANDS, RENDER_SCRIPT])
def test_parameters_and_defaults_match(name):
    rows = list_parameter_rows(name)
    documented = [Parameter(parse_flags(row), row.cells["default"].text) for row in rows]
    assert sort_options(documented) == sort_options(list_actual_parameters(name))


@pytest.mark.parametrize("name", COMMANDS)
def test_choices_and_maximums_are_documented(name):
    descriptions = {parse_flags(row): row.cells["description"] for row in list_parameter_rows(name)}
    for option in COMMANDS[name].params:
        if option.param_type_name != "option":
            continue
        description = descriptions[frozenset([*option.opts, *option.secondary_opts])]
        choices = list_choices(get_type_hints(COMMANDS[name].callback)[option.name])
        assert set(choices) <= set(description.code_spans), option.opts
        if option.max is not None and option.opts != ["--seed"]:  # its maximum is that of an int64
            assert f"{option.max:g}" in re.findall(r"\d+", description.text), option.opts
