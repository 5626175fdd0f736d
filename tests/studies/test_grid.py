import re

import numpy as np
import pytest

from jaxevo import InputError
from jaxevo.studies.grid import parse_grid, settings
from tests.toy import Homing


@pytest.mark.parametrize(
    ("word", "values"),
    [
        ("algorithm.sigma=1e-3,1,3", [0.001, 1, 3]),
        ("controller.hidden=[8,8],[]", [[8, 8], []]),
        (
            "controller={name: sigmoid, hidden: [2,2]},spiking",
            [{"name": "sigmoid", "hidden": [2, 2]}, "spiking"],
        ),
        ("env.track=[a,'b]'],c", [["a", "b]"], "c"]),
        ("env.stall_ticks=null, 250", [None, 250]),
        ("name=007,it's,'a,b',c\\,d", ["007", "it's", "a,b", "c,d"]),
        ("experiment=1,2.yaml", ["1", "2.yaml"]),
    ],
)
def test_commas_part_values_as_in_hydra(word, values):
    assert parse_grid([word, "runs=2"]) == ({word.partition("=")[0]: values}, {"runs": 2})


def test_a_list_is_one_value():
    assert parse_grid(["controller.hidden=[8,8]"]) == ({}, {"controller.hidden": [8, 8]})


@pytest.mark.parametrize("words", [["seed=1,"], ["seed=1,,2"], ["seed"], ["seed=1", "seed=2"]])
def test_a_mistyped_grid_is_refused(words):
    with pytest.raises(InputError, match="seed"):
        parse_grid(words)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"seed": [1, 1.0]}, "seed=1 twice"),
        ({"seed": []}, "no value"),
        ({"controller": "sigmoid"}, "list of values"),
        ({"seed": range(10**12)}, "at most 4,096"),
        (dict.fromkeys("abcdefghij", range(10)), "at most 4,096"),
    ],
)
def test_a_bad_grid_is_refused(grid, message):
    with pytest.raises(InputError, match=message):
        settings(grid)


def test_every_value_gets_a_safe_folder_of_its_own():
    names = ["../x", "a/b", "a b", "a_b", "a\nb", "", ".", "é" * 300, "é" * 301, "$(x)", "x+seed=1"]
    folders = [setting.folder for setting in settings({"name": names})]
    assert len({*folders}) == len(names)
    assert all(re.fullmatch(r"name=([\w.-]*\w)?", f) and len(f.encode()) < 255 for f in folders)


def test_a_folder_depends_on_neither_spelling_nor_order():
    one, other = {"seed": [1e3], "env.goal": [0.3]}, {"env.goal": np.array([0.3]), "seed": [1000]}
    assert settings(one)[0].folder == settings(other)[0].folder == "env.goal=0.3+seed=1000"


def test_inner_keys_apply_on_top_of_a_section_or_an_instance():
    (setting,) = settings({"env.goal": [2], "controller": ["sigmoid"]})
    assert setting.changes({"env": Homing(ticks=3), "controller.hidden": [4]}) == {
        "env": Homing(goal=2, ticks=3),
        "controller": {"name": "sigmoid", "hidden": [4]},
    }
