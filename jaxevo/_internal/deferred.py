"""Imports a package without the slow ones that it imports but seldom uses."""

import contextlib
import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any


class _StandIn(ModuleType):
    """Imports the module or the class of its name when something is asked of it."""

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # `import` and `inspect` probe for these
            raise AttributeError(attribute)
        if isinstance(member := sys.modules.get(f"{self.__name__}.{attribute}"), _StandIn):
            return member
        self.withdraw()
        return getattr(pkgutil.resolve_name(self.__name__), attribute)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


def import_deferring(package: str, *slow: str) -> ModuleType:
    """The package, for which the `slow` modules load at first use.

    If it names a class of theirs without using it, list that too, as in `module.Class`.
    """
    loaded = {name for name in slow if name in sys.modules}
    stand_ins = {
        name: _StandIn(name) for name in slow if loaded.isdisjoint([name, name.rpartition(".")[0]])
    }
    sys.modules.update(stand_ins)
    try:
        return importlib.import_module(package)
    finally:
        for stand_in in stand_ins.values():
            stand_in.withdraw()


class _Asleep(ModuleType):
    """A package whose `__init__.py` runs when something that it lacks is first asked of it."""

    __spec__: Any

    def __getattr__(self, attribute: str) -> Any:
        member = f"{self.__name__}.{attribute}"
        if "__path__" in vars(self) and importlib.util.find_spec(member):
            return importlib.import_module(member)
        self.__path__ = self.__spec__.submodule_search_locations
        self.__class__ = ModuleType  # type: ignore[assignment]
        self.__spec__.loader.exec_module(self)
        return getattr(self, attribute)


@contextlib.contextmanager
def asleep(*packages: str) -> Iterator[None]:
    """Modules of these packages are imported without the rest. List outer packages first.

    Afterwards, any import from one of the packages loads all of it, as usual.
    """
    for name in packages:
        if name not in sys.modules and (spec := importlib.util.find_spec(name)):
            sys.modules[name] = importlib.util.module_from_spec(spec)
            sys.modules[name].__class__ = _Asleep
            if parent := name.rpartition(".")[0]:
                setattr(sys.modules[parent], name.rpartition(".")[2], sys.modules[name])
        if isinstance(package := sys.modules.get(name), _Asleep):
            package.__path__ = package.__spec__.submodule_search_locations
    try:
        yield
    finally:
        for package in map(sys.modules.get, packages):
            if isinstance(package, _Asleep):
                del package.__path__  # which an import asks for
