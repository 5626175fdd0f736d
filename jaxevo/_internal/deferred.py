"""Imports a package without the slow ones that it imports but seldom uses."""

import importlib
import pkgutil
import sys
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
