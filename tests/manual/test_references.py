"""The commands, options, modules, files and headings that the pages refer to exist."""

import ast
import importlib
import re
import tomllib
from importlib.util import find_spec
from urllib.parse import unquote, urlsplit

import pytest
import yaml

from tests.conftest import REPO

from .pages import Page
from .programs import PROGRAMS, get_render_parser

DOCS_PATHS = sorted(f"docs/{path.name}" for path in REPO.glob("docs/*.md"))
PAGE_PATHS = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", *DOCS_PATHS]
MODULE_PROGRAMS = {"trainer": "lumitrain", "farm": "lumifarm"}
SOURCE_PATH_PATTERN = re.compile(
    r"(benchmarks|blender_addon|docs|farm|lightdata|scenes|tests|tools|trainer|\.ci)/[\w./-]*"
)


@pytest.fixture(params=PAGE_PATHS)
def page(request):
    return Page(request.param)


def find_command(words):
    """Return the Lumifarm command in a command line and its arguments, or (None, []).

    The command may follow a launcher such as `torchrun` or `ray job submit`.
    """
    for index, word in enumerate(words):
        previous = words[index - 1] if index else "--"
        if previous == "-m" and word in MODULE_PROGRAMS:
            command = PROGRAMS[MODULE_PROGRAMS[word]]
        elif word in PROGRAMS and (previous in ("--", "&&") or "=" in previous):
            command = PROGRAMS[word]
        else:
            continue
        arguments = words[index + 1 :]
        while hasattr(command, "commands") and arguments and arguments[0][0].isalpha():
            assert arguments[0] in command.commands, f"no such command: {' '.join(words)}"
            command, arguments = command.commands[arguments[0]], arguments[1:]
        return command, arguments
    return None, []


def collect_flags(command):
    """Return the flags of a command and of its subcommands."""
    flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    return flags.union(["--help"], *map(collect_flags, getattr(command, "commands", {}).values()))


def format_anchor(heading):
    """Return the URL fragment that GitHub generates for a heading."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def test_command_lines_parse(page):
    for words in page.list_commands():
        command, arguments = find_command(words)
        if command and not {"--help", "--version"} & set(arguments):
            command.make_context(" ".join(words), arguments)


def test_inline_commands_use_existing_options(page):
    for words in page.list_inline_code():
        command, arguments = find_command(words)
        flags = {word.partition("=")[0] for word in arguments if word.startswith("--")}
        assert not command or flags <= collect_flags(command), words


def test_option_tables_list_existing_options(page):
    render_flags = {
        flag for action in get_render_parser()._actions for flag in action.option_strings
    }
    existing_flags = render_flags.union(*map(collect_flags, PROGRAMS.values()))
    usages = (usage for row in page.list_table_rows() for usage in row.names)
    options = " ".join(usage for usage in usages if usage.startswith("--"))
    assert set(re.findall(r"--[\w-]+", options)) <= existing_flags


def test_benchmarks_and_make_targets_exist(page):
    targets = re.findall(r"^(\w+):", (REPO / "Makefile").read_text(), re.MULTILINE)
    for words in (*page.list_commands(), *page.list_inline_code()):
        assert words[0] != "make" or len(words) == 1 or words[1] in targets, words
        for word in words:
            assert not re.fullmatch(r"benchmarks\.[a-z_.]+", word) or find_spec(word), words


def test_source_paths_exist(page):
    words = (word for line in (*page.list_commands(), *page.list_inline_code()) for word in line)
    paths = filter(SOURCE_PATH_PATTERN.fullmatch, words)
    assert [path for path in paths if not (REPO / path).exists()] == []


def test_examples_parse(page):
    for block in page.list_blocks("toml"):
        assert tomllib.loads(block)
    for block in page.list_blocks("yaml"):
        assert yaml.safe_load(block)
    for block in page.list_blocks("python"):
        for node in ast.walk(ast.parse(block)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("lightdata"):
                module = importlib.import_module(node.module)
                assert all(hasattr(module, alias.name) for alias in node.names)


def test_link_targets_exist(page):
    for link in map(urlsplit, page.list_links()):
        if not link.scheme:
            target = page.path.parent / unquote(link.path) if link.path else page.path
            assert target.exists(), link.path
            if link.fragment:
                anchors = map(format_anchor, Page(target).list_headings())
                assert link.fragment in anchors, link.geturl()


def test_readme_links_to_every_page():
    linked_paths = {urlsplit(link).path for link in Page("README.md").list_links()}
    assert set(DOCS_PATHS) <= linked_paths


def test_invalid_command_line_is_detected():
    with pytest.raises(AssertionError, match="no such command"):
        find_command(["lumifarm", "fixtures", "prepar", "a.glb"])
    words = ["torchrun", "-m", "trainer", "lightmover", "train", "--outt", "a"]
    command, arguments = find_command(words)
    with pytest.raises(Exception, match="No such option"):
        command.make_context("", arguments)
