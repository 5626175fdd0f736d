import sys

import pytest

from jaxevo._internal.deferred import import_deferring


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
