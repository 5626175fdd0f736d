"""Imports a package without the slow ones that it imports but seldom uses."""

import importlib
import sys
from types import ModuleType
from typing import Any


class _StandIn(ModuleType):
    """Imports the module of its name when something is asked of it."""

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # `import` and `inspect` probe for these
            raise AttributeError(attribute)
        self.withdraw()
        return getattr(importlib.import_module(self.__name__), attribute)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


def import_deferring(package: str, *slow: str) -> ModuleType:
    """The package, for which the `slow` modules load at first use."""
    stand_ins = {name: _StandIn(name) for name in slow if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        return importlib.import_module(package)
    finally:
        for stand_in in stand_ins.values():
            stand_in.withdraw()
