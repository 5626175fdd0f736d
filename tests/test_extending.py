import re
import runpy
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def run_examples(page, folder):
    text = (DOCS / page).read_text(encoding="utf-8")
    script = folder / "examples.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)))
    return runpy.run_path(str(script), run_name="examples")


def test_a_users_own_controller_environment_and_algorithm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agent = run_examples("extending.md", tmp_path)["agent"]
    agent.reset(seed=0)
    assert agent.act([0.9, 0.0])[0] < 0 < agent.act([-0.9, 0.0])[0]


def test_the_membrane_trace_example(tmp_path):
    assert run_examples("controllers.md", tmp_path)["v_mv"].shape == (20, 4)
