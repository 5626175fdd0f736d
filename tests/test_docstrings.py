"""Every public name has a docstring with an example, and the examples run."""

import doctest
import importlib
import inspect
import re

import jax
import numpy as np
import pytest

import jaxevo
from docs.tools import stage
from jaxevo import cli
from jaxevo.evolution.ep import EP
from tests.test_docs import PAGES, blocks

pytestmark = pytest.mark.usefixtures("unoptimised")


def imported_by_the_manual():
    code = "".join(block for page in PAGES for block in blocks(page, "python"))
    for module, names in re.findall(r"^from (jaxevo\S*) import ([\w, ]+)$", code, re.M):
        for name in re.findall(r"(?:^|, )(\w+)", names):
            yield f"{module}.{name}", getattr(importlib.import_module(module), name)


@pytest.fixture(scope="module")
def public():
    found = dict([*stage.promised(), *imported_by_the_manual()])
    return {name: thing for name, thing in found.items() if callable(thing)}


@pytest.mark.parametrize("module", stage.modules_with(">>> "))
def test_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(
        importlib.import_module(module),
        extraglobs={"jax": jax, "jnp": jax.numpy, "np": np, "jaxevo": jaxevo},
        optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE,
        verbose=False,
    )
    assert attempted
    assert not failed


def test_public_names_have_examples(public):
    assert {"jaxevo.evolve", "jaxevo.evolution.ep.EP", "jaxevo.rollout.Policy"} <= public.keys()
    assert [name for name, thing in public.items() if not stage.has_example(thing)] == []


def test_public_methods_have_docstrings_of_their_own_or_inherited(public):
    bare = [
        f"{name}.{member}"
        for name, thing in public.items()
        for member, value in vars(thing).items()
        if not member.startswith(("_", "tree_"))  # JAX's pytree protocol has its own documentation
        and (inspect.isfunction(value) or isinstance(value, property))
        and not inspect.getdoc(value)
    ]
    assert bare == []


def test_help_lists_the_keys_and_not_the_example():
    listed = cli.key_help(EP)
    assert listed.startswith("  rate:")
    assert "retests:" in listed
    assert ">>>" not in listed
    assert "References" not in listed
