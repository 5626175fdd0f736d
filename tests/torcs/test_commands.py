"""The commands, and the pool of real simulators, with champions evolved in TORCS itself."""

import dataclasses
import json
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

import jaxevo
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.circuit.real.client import Client
from jaxevo.envs.circuit.real.env import TorcsEnv
from jaxevo.envs.circuit.real.protocol import Signal
from jaxevo.torcs.__main__ import main
from tests.torcs.scr import FULL_THROTTLE, family, hold


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return jaxevo.evolve(
        "snn_track1",
        out=tmp_path_factory.mktemp("runs") / "in torcs",
        start_from="pretrained:snn_track1",
        env={"ticks": 400},
        simulator="real",
        runs=2,
        generations=2,
        quiet=True,
    )


@pytest.fixture
def serve():
    """Starts the command, and gives its process and port."""
    servers = []

    def start(*words):
        command = [sys.executable, "-m", "jaxevo.torcs", "serve", "port=0", *words]
        servers.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return servers[-1], int(re.search(r"127.0.0.1:(\d+)", servers[-1].stderr.readline())[1])

    yield start
    for server in servers:
        server.terminate()
        server.communicate()


def test_drive_and_race_repeat_the_race_that_a_champion_was_chosen_for(
    run, serve, capsys, tmp_path
):
    _, port = serve("track=a-speedway")
    main(["drive", f"run={run.folder}#1", f"port={port}"])
    driven = capsys.readouterr().out.splitlines()[1].split()
    main(["race", f"drivers={run.folder}#1", "ticks=400", f"json={tmp_path / 'race.json'}"])
    assert capsys.readouterr().out.splitlines()[1].split() == driven
    (result,) = json.loads((tmp_path / "race.json").read_text())["results"]
    assert result["fitness"] == pytest.approx(run.summary["runs"][1]["fitness"], abs=0.01)


def test_serve_shuts_down_after_its_laps(serve):
    server, port = serve("track=a-speedway", "laps=1", "opponents=berniw:3,bt:2")
    with Client(port=port) as client:
        client.join()
        assert (hold(client, FULL_THROTTLE, 1)["opponents"] < 200).sum() == 2
        while (state := client.receive()) is not Signal.SHUTDOWN:
            last = state
            client.send((0.3, 0, 0, float(state["angle"] - 0.3 * state["trackPos"]), 2))
    assert (last["racePos"], server.wait(30)) == (3, 0)
    assert last["lastLapTime"] > 0


def test_training_in_torcs_starts_from_a_twins_population(run):
    twins = jaxevo.load("pretrained:snn_track1").checkpoint.champions.genome[:2]
    assert np.isin(run.checkpoint.population, twins).mean() > 0.5
    assert min(champion["distance_m"] for champion in run.summary["runs"]) > 50


def test_a_race_whose_torcs_is_killed_or_hangs_is_repeated(run, caplog):
    blows = {100: signal.SIGKILL, 300: signal.SIGSTOP}

    class Struck(TorcsEnv):
        steps = 0

        def step(self, action):
            self.steps += 1
            if self.steps in blows:
                family(self.torcs.pid)[-1].send_signal(blows[self.steps])
            return super().step(action)

    class Unlucky(Circuit):
        def make_real(self, render_mode=None):
            return Struck(self, timeout_s=2)

    unlucky = jaxevo.load(run.folder, env=Unlucky(**dataclasses.asdict(run.env)))
    fitness = [result["fitness"] for result in unlucky.evaluate("real")["results"]]
    assert fitness == [champion["fitness"] for champion in run.summary["runs"]]
    assert re.search("has ended.*silent", caplog.text, re.DOTALL)


def test_tracks_are_listed_with_their_lengths(capsys):
    main(["tracks"])
    assert re.search(r"g-track-1 +road \(bundled\) +2057\.6 +15\n", capsys.readouterr().out)


@pytest.mark.parametrize("command", ["", "race"])
def test_help_needs_no_heavy_import(command):
    words = [sys.executable, "-X", "importtime", "-m", "jaxevo.torcs", *command.split(), "--help"]
    helped = subprocess.run(words, capture_output=True, text=True, check=True)
    assert helped.stdout.startswith("usage:")
    assert "numpy" not in helped.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("drove", "Did you mean 'drive'"),
        ("drive", "run= is missing"),
        ("drive run=nowhere", "nowhere"),
        ("drive run=sample port=70000", "port must be"),
        ("serve track=stret-1 port=0", "Did you mean 'street-1'"),
        ("serve track=street-1 port=-1", "port -1"),
        ("serve track=street-1 port=0 cars=11", "cars must be"),
        ("serve track=street-1 port=0 laps=0", "laps must be"),
        ("serve track=street-1 port=0 window=true", "DISPLAY"),
        ("race drivers=bt:2 track=street-1 json=.", "is a folder"),
    ],
)
def test_bad_input_exits_with_2_and_its_cause(words, cause, capsys, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(SystemExit) as exit:
        main(words.split())
    assert exit.value.code == 2
    assert cause in capsys.readouterr().err
