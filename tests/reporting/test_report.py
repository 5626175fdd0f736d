"""Reports, read as a browser would read them."""

import json
import os
import subprocess
import sys

import lxml.html
import pytest

import jaxevo
from jaxevo import papers, report
from jaxevo.reporting import write_report
from tests.toy import evolve

pytestmark = pytest.mark.usefixtures("unoptimised")

NAME = "<b>x</b> $\\y$ é"


def page_in(folder):
    return lxml.html.parse(folder / "index.html").getroot()


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    out = tmp_path_factory.mktemp("a report")
    report.main(["run=pretrained:snn_track2", f"out={out}"])
    return out


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return evolve(tmp_path_factory.mktemp("toy"), name=NAME, generations=3)


def test_every_figure_is_in_the_page_and_beside_it(paper):
    images = page_in(paper).xpath("//img/@alt")
    assert {"Fitness by generation", "Best laps", "Racing line", "Along the lap", "Spikes"} < {
        *images
    }
    for kind in "png", "svg":
        assert len(list(paper.glob(f"figures/*.{kind}"))) == len(images)


def test_the_page_needs_no_other_file_and_no_network(paper):
    assert all(link.startswith(("data:", "#")) for *_, link, _ in page_in(paper).iterlinks())


def test_laps_stand_beside_the_papers(paper):
    (table,) = page_in(paper).xpath("//figure[h3='Best lap of each run']//table")
    columns = zip(*([cell.text for cell in row] for row in table.iter("tr")), strict=True)
    laps = {column[0]: column[1:11] for column in columns}
    ours = [run["best_lap_s"] for run in jaxevo.load("pretrained:snn_track2").summary["runs"]]
    assert laps["snn_track2, twin"] == tuple(f"{lap_s:.2f}" for lap_s in ours)
    assert (
        tuple(map(float, laps["Yee and Teo, spiking"]))
        == papers.BEST_LAPS_S["spiking"]["g-track-1"]
    )


def test_the_replay_has_a_lap_of_the_twin_and_one_of_torcs(paper):
    (text,) = page_in(paper).xpath("//script[@type='application/json']/text()")
    twin, real = json.loads(text)["cars"]
    assert (twin["name"], real["name"]) == ("twin", "TORCS")
    assert twin["rows"][-1][0] == pytest.approx(real["rows"][-1][0], rel=0.03)


def test_a_race_is_replayed_with_all_its_cars_and_a_coevolution_has_a_tournament(tmp_path):
    keys = {"runs": 1, "generations": 2, "population": 4, "env": {"ticks": 150, "grid_place": 3}}
    run = jaxevo.evolve("snn_coevolution", out=tmp_path / "run", quiet=True, **keys)
    write_report([run], tmp_path / "report")
    page = page_in(tmp_path / "report")
    assert {"Places, twin", "Places, TORCS", "Tournament between generations"} <= {
        *page.xpath("//h3/text()")
    }
    twin, real = map(json.loads, page.xpath("//script[@type='application/json']/text()"))
    assert [len(race["cars"]) for race in (twin, real)] == [3, 3]
    for one, other in zip(twin["cars"], real["cars"], strict=True):
        assert one["rows"][0] == pytest.approx(other["rows"][0], abs=0.2)  # on the grid
        assert other["rows"][-1][4] > 20  # km/h


def test_a_name_stays_text_and_an_untrusted_class_is_not_imported(toy, tmp_path):
    report.main([f"run={toy.folder}", f"out={tmp_path}"])
    page = page_in(tmp_path)
    assert page.xpath("//h1/text()") == [NAME]
    assert not page.xpath("//b")
    assert "trust=true" in page.xpath("//p[@class='note']/text()")[0]


def test_a_comparison_has_a_section_for_each_arena_and_each_run(tmp_path):
    front = evolve(tmp_path / "front", algorithm="nsga2", fitness={"position": 1}, generations=3)
    runs = [front, jaxevo.load("pretrained:carracing_ga")]
    page = page_in(write_report(runs, tmp_path / "out", real="none").parent)
    assert len(page.xpath("//section")) == 4
    assert "Pareto front" in page.xpath("//img/@alt")
    assert "Li, GA, 1000 generations" in page.xpath("//th/text()")


def test_a_report_replaces_an_earlier_one_but_no_other_file(toy, tmp_path, capsys):
    words = [f"run={toy.folder}", f"out={tmp_path}"]
    report.main(words)
    report.main(words)
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(SystemExit, match="2"):
        report.main(words)
    assert "index.html is not as a report wrote it" in capsys.readouterr().err
    assert (tmp_path / "index.html").read_text() == "mine"


def test_carracing_is_reported_without_box2d_and_pygame(tmp_path, tmp_path_factory, monkeypatch):
    site = tmp_path_factory.mktemp("site")  # which the simulators' processes read too
    hiding = "import sys; sys.modules.update(Box2D=None, pygame=None)"
    (site / "sitecustomize.py").write_text(hiding)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    words = ["run=pretrained:carracing_ga", "real=all", f"out={tmp_path}"]
    subprocess.run([sys.executable, "-m", "jaxevo.report", *words], check=True)
    assert "Racing line" in page_in(tmp_path).xpath("//img/@alt")
    (note,) = page_in(tmp_path).xpath("//p[@class='note']/text()")
    assert "jaxevo[carracing]" in note
