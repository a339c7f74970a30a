"""Import the networks' code, and torch with it, while other threads go on working."""

import gc
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from threading import Lock, get_ident
from types import ModuleType

_IMPORTING = Lock()  # two threads that import one package at once may see half-made modules


def imported(name: str) -> ModuleType:
    with _IMPORTING, ExitStack() as restore:
        if gc.isenabled():  # it would take a fifth of torch's import, and find nothing
            restore.callback(gc.enable)
            gc.disable()
        if "torch" not in sys.modules:
            sys.meta_path.insert(0, finder := _PatientTorch())
            restore.callback(sys.meta_path.remove, finder)
        return import_module(name)


class _PatientTorch:
    """Makes other threads wait for what a half-imported torch lacks.

    SciPy takes `Tensor` straight from `sys.modules`, past the import lock, and would fail meanwhile.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if spec := PathFinder.find_spec(name) if name == "torch" else None:
            vars(spec.loader)["create_module"] = _patient_module
        return spec


def _patient_module(spec: ModuleSpec) -> ModuleType:
    module, importer = ModuleType(spec.name), get_ident()

    def when_imported(name: str) -> object:
        if get_ident() == importer or name not in vars(import_module(spec.name)):
            raise AttributeError(f"module {spec.name!r} has no attribute {name!r}")
        return vars(module)[name]

    vars(module)["__getattr__"] = when_imported  # torch puts its own here once it is whole
    return module
