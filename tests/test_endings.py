"""The commands say why episodes end."""

import jaxevo
from jaxevo import evaluate, train

STALLED = "Episodes ended: 100% stalled (under 10 m in env.stall_ticks=50)."


def test_train_and_evaluate_say_that_cars_stall(tmp_path, capsys):
    sizes = ["runs=1", "generations=2", "env.ticks=300", "env.stall_ticks=50"]
    train.main(["experiment=snn_track1", *sizes, f"out={tmp_path}"])
    printed = capsys.readouterr().out
    assert STALLED in printed
    assert "no lap  stalled" in printed
    assert jaxevo.load(tmp_path).metrics["stalled"].tolist() == [1, 1]
    evaluate.main([f"run={tmp_path}", "simulator=real", "episodes=1"])
    assert STALLED in capsys.readouterr().out
