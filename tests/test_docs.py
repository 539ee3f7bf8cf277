"""The manual's examples run, and its generated parts are current."""

import re

import pytest

import thnn
from tests.routines.harness import ROUTINES
from tests.support import ROOT
from tools import reference

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = {
    page.name: re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    for page in PAGES
}


@pytest.mark.parametrize("page", [name for name, blocks in BLOCKS.items() if blocks])
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in BLOCKS[page]:
        exec(compile(block, page, "exec"), names)


def test_the_readme_examples_print_what_they_say(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(program := "".join(BLOCKS["README.md"]), {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print.*  # (.*)", program, re.M)


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text("utf-8"))
    assert set(linked) == {page.name for page in PAGES[1:]}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_routine_reference_is_current():
    expected = reference.reference(list(ROUTINES.values()))
    assert reference.PAGE.read_text("utf-8") == expected, "run `make docs`"


def test_help_gives_the_formula_the_shapes_and_what_is_written():
    text = " ".join(thnn.backend.Linear_accGradParameters.__doc__.split())
    assert "`output = input @ weight.T + bias`" in text
    assert "gradWeight: `(out, in)`" in text
    assert "Writes `gradWeight` (updated), `gradBias` (updated)." in text
    for name, routine in ROUTINES.items():
        assert routine.module.paragraphs, name
        assert "Writes `" in getattr(thnn.backend, name).__doc__
