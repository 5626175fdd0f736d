"""The manual's snippets run, its commands are accepted, and its links lead somewhere."""

import importlib
import re
import runpy
import shlex
import tomllib

import pytest

from jaxevo import cli, train
from jaxevo.config.experiments import read_experiment
from jaxevo.runs import folder
from jaxevo.training.launch import resolve
from tests.commands import ROOT

pytestmark = pytest.mark.usefixtures("unoptimised")

README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    """The words after `python` of each command."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    found = (re.search(r"\bpython (.*?)(?: &| #|$)", line) for line in lines)
    return [shlex.split(match[1]) for match in found if match]


def main_of(module):
    is_package = (ROOT / module.replace(".", "/")).is_dir()
    return importlib.import_module(f"{module}.__main__" if is_package else module).main


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@each([page for page in PAGES if blocks(page, "python")])
def test_snippets_run(page, tmp_path):
    (script := tmp_path / "snippets.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    assert runpy.run_path(str(script), run_name="__main__")


def test_the_readmes_commands_run_in_order(tmp_path):
    for _, module, *words in commands(README):
        main_of(module)([*words, *["generations=2", "runs=2"] * (module == "jaxevo.train")])
    assert list(tmp_path.glob("runs/*/summary.json"))
    assert list(tmp_path.rglob("*.html"))


class Accepted(Exception):
    pass


@each([page for page in PAGES if commands(page)])
def test_commands_are_accepted(page, monkeypatch):
    parse = cli.parse

    def parse_and_stop(*arguments):
        parse(*arguments)
        raise Accepted

    monkeypatch.setattr(cli, "parse", parse_and_stop)
    for words in commands(page):
        for name in re.findall(r"pretrained:\w+", " ".join(words)):
            folder.locate(name)
        if words[0] != "-m":
            assert (ROOT / words[0]).is_file()
        elif words[1] == "jaxevo.train":
            train.main([*words[2:], "--help"])
        elif words[1].startswith(("jaxevo", "benchmarks")) and "--help" not in words:
            with pytest.raises(Accepted):
                main_of(words[1])(words[2:])


@each([page for page in PAGES if any("extends:" in text for text in blocks(page, "yaml"))])
def test_experiment_files_resolve(page, tmp_path):
    for text in (text for text in blocks(page, "yaml") if "extends:" in text):
        (path := tmp_path / "mine.yaml").write_text(text, "utf-8")
        assert resolve(read_experiment(path), {}, trust=False)[0].name == "mine"


@each(PAGES)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_readme_lists_every_page():
    assert all(f"docs/{page.name}" in README.read_text(encoding="utf-8") for page in PAGES[1:])


def test_the_architecture_draws_the_layer_contract():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    drawing = blocks(ROOT / "docs/architecture.md", "text")[0]
    drawn = [line for line in drawing.splitlines() if not line.startswith(" ")]
    layers = project["tool"]["importlinter"]["contracts"][0]["layers"]
    assert drawn == layers, "Copy the changed line of pyproject.toml into docs/architecture.md."


@each(PAGES)
def test_named_source_files_exist(page):
    text = page.read_text(encoding="utf-8")
    for path in re.findall(r"`(\w+/[\w/]*\w\.py)`", text):
        assert (ROOT / path).exists() or (ROOT / "jaxevo" / path).exists(), path
