"""Imports a package without the slow ones that it imports but seldom uses."""

import contextlib
import importlib
import pkgutil
import re
import sys
import threading
from collections.abc import Iterator
from types import ModuleType
from typing import Any

_LAZINESS = threading.RLock()  # it is a setting of the whole process


@contextlib.contextmanager
def lazy_imports_in(*patterns: str) -> Iterator[None]:
    """Modules whose names match, and that load meanwhile, import each thing at its first use.

    That suits a package's index, but no module that imports another for its side effects.
    """
    if sys.version_info < (3, 15):  # as on a GPU cluster
        yield
        return
    with _LAZINESS, contextlib.ExitStack() as settings:
        settings.callback(sys.set_lazy_imports_filter, sys.get_lazy_imports_filter())
        settings.callback(sys.set_lazy_imports, sys.get_lazy_imports())
        is_lazy = re.compile("|".join(patterns)).fullmatch
        sys.set_lazy_imports_filter(lambda importer, *_: bool(is_lazy(importer or "")))
        sys.set_lazy_imports("all")
        yield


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
