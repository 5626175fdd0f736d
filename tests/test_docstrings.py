"""The examples in docstrings run, and `--help` leaves them out."""

import doctest
import importlib

import jax
import pytest

import jaxevo
from jaxevo import cli
from jaxevo.evolution.ep import EP
from tests.commands import ROOT

WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("jaxevo/**/*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(
        importlib.import_module(module),
        extraglobs={"jax": jax, "jnp": jax.numpy, "jaxevo": jaxevo},
        optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE,
        verbose=False,
    )
    assert attempted
    assert not failed


def test_help_lists_the_keys_and_not_the_example():
    listed = cli.key_help(EP)
    assert listed.startswith("  rate:")
    assert listed.endswith("at little cost.")
