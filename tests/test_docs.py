"""The manual's links lead somewhere, and its commands are ones that tuner takes."""

import re
import shlex
from itertools import pairwise, takewhile
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import typer
from markdown_it import MarkdownIt

from tuner.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = sorted(page for folder in (".", "docs", "experiments") for page in (ROOT / folder).glob("*.md"))


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    return [urlsplit(link) for each in inline if (link := each.attrGet("href") or each.attrGet("src"))]


def anchors(page):
    """As GitHub spells them."""
    headings = (text.content for start, text in pairwise(tokens(page)) if start.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(page):
    code = (token.content for token in tokens(page) if token.type in ("fence", "code_block"))
    blocks = (re.sub(r"\\\n\s*", "", block) for block in code)  # a line may be continued
    return [line for block in blocks for line in re.findall(r"^(?:\$ )?(tuner .*)", block, re.MULTILINE)]


def parse(line):
    """Raises on an unknown command or option, a missing one, or a value of the wrong kind."""
    _, *words = takewhile(lambda word: word not in (">", "|"), shlex.split(line, comments=True))
    group = typer.main.get_command(app)
    context = group.make_context("tuner", list(words))
    name, command, arguments = group.resolve_command(context, words)
    command.make_context(name, arguments, parent=context)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_resolves(page):
    for link in (link for link in links(page) if not link.scheme):
        target = page.parent / link.path if link.path else page
        assert target.exists(), link.geturl()
        assert not link.fragment or link.fragment in anchors(target), link.geturl()


def test_the_readme_links_to_every_page():
    assert {ROOT / link.path for link in links(ROOT / "README.md")} >= set(PAGES) - {ROOT / "README.md"}


def test_the_code_names_only_pages_that_exist():
    sources = (path.read_text("utf-8") for path in (ROOT / "tuner").rglob("*.py"))
    named = {
        ROOT / name for text in sources for name in re.findall(r"\b(?:docs|experiments)/[\w-]+\.md", text)
    }
    assert named <= set(PAGES)


@pytest.mark.parametrize("line", sorted({line for page in PAGES for line in commands(page)}))
def test_every_command_parses(line):
    parse(line)


@pytest.mark.parametrize(
    ("line", "message"),
    [("tuner tunes", "No such command"), ("tuner tune --modle gbdt", "No such option")],
)
def test_a_wrong_command_would_be_noticed(line, message):
    with pytest.raises(Exception, match=message):
        parse(line)
