import importlib
import subprocess
import sys
from types import ModuleType

import pytest

from jaxevo._internal.deferred import asleep, import_deferring


@pytest.fixture(autouse=True)
def packages(tmp_path, monkeypatch):
    (tmp_path / "slow_package").mkdir()
    (tmp_path / "slow_package/part.py").write_text("ANSWER = 42")
    (tmp_path / "patient.py").write_text("import slow_package.part as part")
    (tmp_path / "eager.py").write_text("from slow_package.part import ANSWER")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in "slow_package", "slow_package.part", "patient", "eager":
        sys.modules.pop(name, None)


def test_a_slow_module_loads_at_its_first_use_and_is_then_the_real_one():
    patient = import_deferring("patient", "slow_package.part")
    assert "slow_package.part" not in sys.modules
    assert patient.part.ANSWER == 42
    assert sys.modules["slow_package.part"].__file__.endswith("part.py")


def test_it_may_be_used_at_once():
    assert import_deferring("eager", "slow_package.part").ANSWER == 42


def test_a_failed_import_leaves_nothing_behind():
    with pytest.raises(ImportError):
        import_deferring("no_such_package", "slow_package.part")
    assert "slow_package.part" not in sys.modules


@pytest.fixture
def sleeper(tmp_path):
    (folder := tmp_path / "sleeper").mkdir()
    (folder / "__init__.py").write_text("SETTING = 7\nfrom sleeper import core, large")
    (folder / "core.py").write_text("from sleeper import SETTING\nBASE = SETTING")
    (folder / "large.py").write_text("from sleeper.core import BASE")
    (folder / "small.py").write_text("from . import tiny")
    (folder / "tiny.py").write_text("ANSWER = 42")
    with asleep("sleeper"):
        small = importlib.import_module("sleeper.small")
    assert "sleeper.large" not in sys.modules
    yield small
    for name in [x for x in sys.modules if x.startswith("sleeper")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    "use",
    [
        "import sleeper; sleeper.large",
        "from sleeper import SETTING",
        "from sleeper import *; SETTING",
        "import sleeper.core",  # which its package must import before `large`
    ],
)
def test_a_package_that_slept_is_as_if_it_had_not(sleeper, use):
    exec(use, {})
    package = sys.modules["sleeper"]
    assert type(package) is ModuleType and package.small is sleeper
    assert (package.large.BASE, package.small.tiny.ANSWER) == (7, 42)


def test_a_package_may_sleep_on_or_wake_early(sleeper):
    with asleep("sleeper"):
        assert importlib.import_module("sleeper.tiny") is sleeper.tiny
        assert "sleeper.large" not in sys.modules
        assert sys.modules["sleeper"].SETTING == 7
    assert sys.modules["sleeper"].__path__


def test_evosax_and_flax_are_whole_after_a_search_has_used_a_part():
    script = """if True:
        import sys
        from jaxevo.evolution.strategies import OpenES
        search, _ = OpenES().build(8, 3)
        assert "flax.linen" not in sys.modules
        import flax.linen, evosax.algorithms
        assert flax.struct.dataclass and flax.config and flax.linen.Dense(2).features == 2
        assert evosax.algorithms.algorithms["Open_ES"] is type(search)
        assert evosax.algorithms.distribution_based.open_es.Open_ES is type(search)
    """
    subprocess.run([sys.executable, "-c", script], check=True)
