"""Gathers the manual in build/manual and writes its API reference, for `make docs` to render.

Nothing needs registering. The navigation follows the README's table of pages. The reference has
what jaxevo and its packages list in `__all__`, every registered component, and whatever else has an
example.
"""

import dataclasses
import importlib
import inspect
import itertools
import pkgutil
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from jaxevo.config.registry import REGISTRY

ROOT = Path(__file__).parents[2]
STAGE = ROOT / "build/manual"

_LOCAL_LINK = re.compile(r"\[([^\]]*)\]\((?!https?:)([^)#\s]+)")
_INTRODUCTION = """\
The tests run every example. Examples take `import jax`, `import jax.numpy as jnp`,
`import numpy as np` and `import jaxevo` for granted, and the names of their own module.
"""


def modules_with(text: str) -> list[str]:
    """The names of the package's modules whose source holds this text."""
    return sorted(
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        for path in ROOT.glob("jaxevo/**/*.py")
        if text in path.read_text(encoding="utf-8")
    )


def has_example(thing: object) -> bool:
    """Whether the docstring of a function, class or module has a doctest."""
    return ">>> " in (thing.__doc__ or "")


def promised() -> Iterator[tuple[str, object]]:
    """What is exported or registered, each with the name that users know it by."""
    for name in modules_with("\n__all__ = "):
        if name.count(".") > 1:
            continue
        module = importlib.import_module(name)
        yield from ((f"{name}.{member}", getattr(module, member)) for member in module.__all__)
    for section in REGISTRY.values():
        for path in section.values():
            yield path.replace(":", "."), pkgutil.resolve_name(path)


def with_examples() -> Iterator[tuple[str, object]]:
    """The modules, functions and classes that have an example, but for private ones."""
    for name in modules_with(">>> "):
        if "._" in name:
            continue
        module = importlib.import_module(name)
        if has_example(module) and not hasattr(module, "__all__"):
            yield name, module
            continue
        for member, thing in list(vars(module).items()):
            is_own = not member.startswith("_") and getattr(thing, "__module__", None) == name
            if is_own and has_example(thing):
                yield f"{name}.{member}", thing


def _bases_with_keys(thing: object) -> Iterator[tuple[str, object]]:
    for base in getattr(thing, "__mro__", ())[1:]:
        if dataclasses.is_dataclass(base) and "Attributes:" in (base.__doc__ or ""):
            yield f"{base.__module__}.{base.__name__}", base


def _source(name: str, thing: object) -> str:
    """Where something is defined."""
    if isinstance(thing, ModuleType) or not callable(thing):
        return name
    return f"{inspect.getmodule(thing).__name__}.{thing.__name__}"


def reference() -> dict[str, str]:
    """The Markdown of the reference's pages: one for `jaxevo`, and one for each package in it."""
    found = [*promised(), *with_examples()]
    found += itertools.chain(*(_bases_with_keys(thing) for _, thing in found))
    pages, seen = {}, set()
    for name, thing in found:
        if (source := _source(name, thing)) in seen:
            continue
        seen.add(source)
        module = name if isinstance(thing, ModuleType) else name.rpartition(".")[0]
        page = ".".join(module.split(".")[:2])
        pages.setdefault(page, f"# `{page}`\n\n{_INTRODUCTION}")
        options = f"{{heading: {name}, toc_label: {name.rpartition('.')[2]}}}"
        pages[page] += f"\n::: {source}\n    options: {options}\n"
    return dict(sorted(pages.items()))


def _copy_with_links(file: Path) -> None:
    """Copies a file to the same place on the stage, and so all that it links to."""
    target = STAGE / file.resolve().relative_to(ROOT.resolve())
    if target.exists() or not file.is_file():  # the build reports a broken link
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, target)
    if file.suffix == ".md":
        for _, link in _LOCAL_LINK.findall(file.read_text(encoding="utf-8")):
            _copy_with_links(file.parent / link)


def main() -> None:
    """Builds the stage anew."""
    shutil.rmtree(STAGE, ignore_errors=True)
    _copy_with_links(ROOT / "README.md")
    table = (ROOT / "README.md").read_text(encoding="utf-8").partition("\n## Manual")[2]
    rows = "\n".join(line.split("|")[1] for line in table.splitlines() if line.startswith("|"))
    navigation = ["- [jaxevo](README.md)"]
    navigation += [
        f"- [{title[0].upper()}{title[1:]}]({link})" for title, link in _LOCAL_LINK.findall(rows)
    ]
    navigation.append("- API reference")
    (STAGE / "reference").mkdir()
    for page, text in reference().items():
        (STAGE / f"reference/{page}.md").write_text(text, "utf-8")
        navigation.append(f"    - [{page}](reference/{page}.md)")
    (STAGE / "SUMMARY.md").write_text("\n".join(navigation) + "\n", "utf-8")


if __name__ == "__main__":
    main()
