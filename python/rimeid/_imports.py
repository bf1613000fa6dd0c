"""Adapts another library when it is imported, so that rimeid need not import it."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Adapter = Callable[[Any], None]

_adapters: dict[str, list[Adapter]] = {}


def when_imported(name: str) -> Callable[[Adapter], None]:
    """Decorates a function, which gets that module now or as soon as it is loaded."""

    def register(adapter: Adapter) -> None:
        if name in sys.modules:
            # This waits, if another thread is still loading the module.
            __import__(name)
            adapter(sys.modules[name])
        elif adapter not in _adapters.setdefault(name, []):
            _adapters[name].append(adapter)

    return register


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _adapters:
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(
            filter(None, (it.find_spec(name, path, target) for it in others)), None
        )
        if spec is not None:
            loader: Any = _Loader(spec.loader)
            spec.loader = loader
        return spec


class _Loader:
    def __init__(self, original: Any) -> None:
        self._original = original

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def exec_module(self, module: ModuleType) -> None:
        self._original.exec_module(module)
        for adapter in _adapters.pop(module.__name__, []):
            adapter(module)


sys.meta_path.insert(0, _Finder())
