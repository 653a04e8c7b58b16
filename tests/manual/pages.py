"""Parses a Markdown page into code blocks, commands, tables and links, and runs its examples."""

import contextlib
import itertools
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

from tests.conftest import REPO


@dataclass(frozen=True)
class Cell:
    text: str  # the Markdown source
    code_spans: list[str]


@dataclass(frozen=True)
class TableRow:
    section: str  # the nearest preceding heading that is entirely inline code, or ""
    cells: dict[str, Cell]  # by column header

    @property
    def names(self):
        """The code spans of the first cell."""
        return next(iter(self.cells.values())).code_spans


class Page:
    def __init__(self, path):
        """`path` is relative to the repository root, such as "docs/farm.md"."""
        self.path = REPO / path
        self.tokens = MarkdownIt().enable("table").parse(self.path.read_text("utf-8"))

    @cached_property
    def spans(self):
        return [span for token in self.tokens for span in token.children or ()]

    def list_blocks(self, *languages):
        fences = (token for token in self.tokens if token.type == "fence")
        return [fence.content for fence in fences if fence.info in languages]

    def get_block(self, language, substring, replacements=()):
        """Return the only code block that contains `substring`, with `replacements` applied."""
        (text,) = [block for block in self.list_blocks(language) if substring in block]
        for old, new in dict(replacements).items():
            assert old in text, f"the block in {self.path.name} does not contain {old!r}"
            text = text.replace(old, str(new))
        return text

    def run_shell(self, substring, directory, replacements=(), skip=(), prefix=(), **environment):
        """Run a shell block in `directory` and return its output.

        Lines that contain any string in `skip` are omitted. `prefix` is a wrapper command.
        """
        lines = split_shell_lines(self.get_block("sh", substring, replacements))
        script = "\n".join(line for line in lines if not any(text in line for text in skip))
        assert script
        search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        process = subprocess.run(
            [*prefix, "bash", "-ec", script],
            cwd=directory,
            env=os.environ | {"PATH": search_path, "OMP_NUM_THREADS": "1"} | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert process.returncode == 0, f"{script}\n{process.stdout}"
        return process.stdout

    def run_python(self, substring, directory, replacements=()):
        """Run a Python block in this process, in `directory`, and return its global variables."""
        source, namespace = self.get_block("python", substring, replacements), {}
        with contextlib.chdir(directory):
            exec(compile(source, self.path.name, "exec"), namespace)
        return namespace

    def list_commands(self):
        """Return each line of the shell blocks, split into words."""
        lines = (line for block in self.list_blocks("sh", "") for line in split_shell_lines(block))
        return [words for line in lines if (words := _split_words(line))]

    def list_inline_code(self):
        """Return each inline code span, split into words."""
        return [words for code in _list_code_spans(self.spans) if (words := _split_words(code))]

    def list_links(self):
        targets = (span.attrGet("href") or span.attrGet("src") for span in self.spans)
        return [target for target in targets if target]

    def list_headings(self):
        pairs = itertools.pairwise(self.tokens)
        return [inline.content for token, inline in pairs if token.type == "heading_open"]

    def list_table_rows(self):
        rows, section, headers, cells = [], "", [], []
        for token, inline in itertools.pairwise(self.tokens):
            if token.type == "heading_open" and inline.content[0] == inline.content[-1] == "`":
                section = inline.content.strip("`")
            elif token.type == "table_open":
                headers = []
            elif token.type == "th_open":
                headers.append(inline.content)
            elif token.type == "td_open":
                cells.append(Cell(inline.content, _list_code_spans(inline.children)))
            elif token.type == "tr_close" and cells:
                rows.append(TableRow(section, dict(zip(headers, cells, strict=True))))
                cells = []
        return rows


def split_shell_lines(block):
    return block.replace("\\\n", " ").splitlines()


def _list_code_spans(spans):
    return [span.content for span in spans if span.type == "code_inline"]


def _split_words(line):
    try:
        return shlex.split(line, comments=True)
    except ValueError:  # an unbalanced quote, such as an apostrophe
        return line.split()
