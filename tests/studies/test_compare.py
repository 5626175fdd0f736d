import csv
import io
import json
import math
import shutil

import lxml.html
import numpy as np
import pytest
from markdown_it import MarkdownIt

import jaxevo
from jaxevo import report
from jaxevo.compare import main
from jaxevo.studies.comparison import _better
from tests import toy

LOW, HIGH = np.arange(10.0), np.arange(10.0) + 20
NAMES = ["=1+1", "a|b *c* <b>d</b> `e` [f](g) &amp; \\", "[x] 50% $y_1$ #{~^}--", "-1\nline"]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    grid = {"population": [1, 30], "fitness.position": [0, 2]}
    keys = {
        "env": toy.Homing(scatter=0.1),
        "controller": toy.Linear(),
        "runs": 12,
        "generations": 3,
    }
    return jaxevo.sweep(grid=grid, out=tmp_path_factory.mktemp("sweep"), quiet=True, **keys)


def test_verdicts_follow_the_scores_and_the_direction():
    scores = {"same": LOW + 10.1, "base": LOW + 10, "high": HIGH, "low": LOW}
    higher, lower = (jaxevo.compare(scores, "base", better=x).table for x in ("higher", "lower"))
    assert list(higher.verdict) == ["unclear", "baseline", "better", "worse"]
    assert list(lower.verdict) == ["unclear", "baseline", "worse", "better"]
    assert list(higher.improvement.dropna()) == [0.55, 1, 0]
    for table in higher, lower:
        assert list(table["mean"]) == pytest.approx([14.6, 14.5, 24.5, 4.5])
        assert ((table.iqm_low < table.iqm) & (table.iqm < table.iqm_high)).all()


def test_p_values_are_corrected_for_the_number_of_comparisons():
    one = jaxevo.compare({"base": LOW, "a": LOW + 4}).table
    many = jaxevo.compare({"base": LOW, "a": LOW + 4} | {str(i): LOW for i in range(9)}).table
    assert many.p_value[1] == pytest.approx(10 * one.p_value[1])
    assert (one.verdict[1], many.verdict[1]) == ("better", "unclear")


def test_failed_runs_rank_last_and_are_counted():
    one, none = [*HIGH[1:], math.nan], [-math.inf] * 10
    found = jaxevo.compare({"base": LOW, "one failed": one, "all failed": none})
    assert list(found.table.failed) == [0, 1, 10]
    assert list(found.table["mean"]) == [4.5, -math.inf, -math.inf]
    assert list(found.table.iqm) == [4.5, 24.5, -math.inf]
    assert list(found.table.verdict) == ["baseline", "better", "worse"]
    assert "10 (1 failed)" in str(found)
    assert "ranks last" in str(found)


@pytest.mark.parametrize(
    ("scores", "verdict", "note"),
    [
        ([99], "too few runs", "One run gives no interval"),
        ([98, 99], "unclear", "need at least 4 runs"),
        ([97, 98, 99, 96], "better", "4 runs can miss an outcome"),
        ([99] * 30, "better", "the same score"),
    ],
)
def test_few_or_equal_scores_get_a_note(scores, verdict, note):
    found = jaxevo.compare({"base": LOW[:4], "other": scores})
    assert found.table.verdict[1] == verdict
    assert note in " ".join(found.notes)


def test_names_stay_text_in_every_format():
    found = jaxevo.compare(dict.fromkeys(NAMES, LOW - 9))
    rows = list(csv.DictReader(io.StringIO(found.to_csv())))
    assert [row["name"] for row in rows] == ["'=1+1", *NAMES[1:3], "'-1\nline"]
    assert rows[0]["mean"] == "-4.5"
    page = lxml.html.fromstring(MarkdownIt().enable("table").render(found.to_markdown()))
    assert page.xpath("//td[1]/text()") == [name.replace("\n", " ") for name in NAMES]
    line = r"{[}x{]} 50\% \$y\_1\$ \#\{\textasciitilde{}\textasciicircum{}\}-{}- & 10 & $-$4.500"
    assert f"\n{line}" in found.to_latex()


def test_champions_are_scored_on_fresh_seeds_by_the_baselines_weights(swept):
    found = jaxevo.compare(swept)
    assert found.baseline == "population=1 fitness.position=0"
    assert (found.table.improvement[2:] > 0.7).all()
    assert "different fitness weights" in found.notes[0]
    for name, run in swept.runs.items():
        fresh = [row["score"] for row in run.evaluate(episodes=30, seed=0)["results"]]
        assert list(found.scores[name]) == fresh != [row["score"] for row in run.summary["runs"]]


def test_the_real_simulator_and_another_measure(swept):
    runs, keys = (
        list(swept.runs.values())[:1],
        {"measure": "position", "better": "lower", "episodes": 1},
    )
    twin, real = (jaxevo.compare(runs, simulator=x, **keys) for x in ("twin", "real"))
    assert real.protocol["simulator"] == "real"
    np.testing.assert_allclose(*real.scores.values(), *twin.scores.values(), atol=1e-5)


def test_a_measure_is_better_the_way_that_fitness_weighs_it():
    run = jaxevo.load("pretrained:snn_track2")
    assert [_better(run, x) for x in ("fitness", "damage", "ticks_on_road")] == [
        "higher",
        "lower",
        "higher",
    ]


def test_the_command_writes_every_format(swept, tmp_path, capsys):
    sweep = shutil.copytree(swept.folder, tmp_path / "a, sweep")
    shutil.rmtree(sweep / "fitness.position=2+population=1")
    files = {
        "json": "a.json",
        "csv": "a.csv",
        "markdown": "a.md",
        "latex": "a.tex",
        "curves": "a.svg",
    }
    baseline = f"baseline={sweep}/fitness.position=0+population=30"
    main(
        [f"run={sweep}", baseline, "trust=true", *(f"{k}={tmp_path / f}" for k, f in files.items())]
    )
    assert "population=1 fitness.position=2 has not trained" in capsys.readouterr().out
    assert all("population=30" in (tmp_path / name).read_text() for name in files.values())
    saved = json.loads((tmp_path / "a.json").read_text())
    assert [row["verdict"] == "baseline" for row in saved["results"]] == [False, True, False]
    assert (saved["episodes"], len(saved["results"][0]["scores"])) == (30, 12)


def test_bad_input_is_refused(swept):
    run, *_ = swept.runs.values()
    for arguments, keys, message in [
        ([[run, run.folder]], {}, "named twice"),
        ([{"a": run, "b": swept}], {}, "not a sweep"),
        ([swept, "population=2"], {}, "Unknown baseline"),
        ([swept], {"measure": "scroe"}, "Did you mean 'score'"),
        ([swept], {"measure": "position"}, "give better=higher or better=lower"),
        ([swept], {"seed": 2**24}, "seed must be"),
        ([swept.folder], {}, "trust=true"),
        ([[]], {}, "nothing to compare"),
        ([{"a": []}], {}, "one score for each run"),
        ([{"a": 3}], {}, "list of numbers"),
    ]:
        with pytest.raises(jaxevo.InputError, match=message):
            jaxevo.compare(*arguments, **keys)


def test_a_report_of_a_sweep_has_a_plot_for_each_setting(swept, tmp_path):
    report.main([f"run={swept.folder}", f"out={tmp_path}"])
    picture = (tmp_path / "figures/1-fitness.svg").read_text()
    assert picture.count('<g id="axes_') == 4
    assert "population=30 fitness.position=2" in picture
