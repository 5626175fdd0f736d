"""Experiment files: the built-in ones, and users' own."""

from pathlib import Path

from jaxevo._internal.errors import require, unknown
from jaxevo.config.parsing import Keys, merge, read_yaml

# A wheel has them inside the package, and a clone beside it.
_IN_PACKAGE, _IN_CLONE = (folder / "experiments" for folder in Path(__file__).parents[1:3])
EXPERIMENTS = _IN_PACKAGE if _IN_PACKAGE.is_dir() else _IN_CLONE
MAX_EXTENDS = 32


def experiments() -> dict[str, str]:
    """The built-in experiments by name, each with the comment on its first line."""
    return {
        path.stem: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
        for path in sorted(EXPERIMENTS.glob("*.yaml"))
    }


def read_experiment(experiment: str | Path, children: tuple[Path, ...] = ()) -> Keys:
    """The keys of a built-in experiment or of a YAML file, on top of those it `extends`."""
    if str(experiment) in experiments():
        path = EXPERIMENTS / f"{experiment}.yaml"
    else:
        path = (children[-1].parent if children else Path()) / Path(experiment).expanduser()
        if not path.is_file() and path.suffix not in (".yaml", ".yml"):
            raise unknown("experiment", str(experiment), experiments())
    require(path.resolve() not in children, f"{path} extends itself.")
    require(len(children) <= MAX_EXTENDS, f"extends may go at most {MAX_EXTENDS} files deep.")
    keys = {"name": path.stem} | read_yaml(path)
    keys.pop("versions", None)  # a run's config.yaml is an experiment too
    if (parent := keys.pop("extends", None)) is None:
        return keys
    return merge(read_experiment(str(parent), (*children, path.resolve())), keys)
