"""A cached property for objects that several threads work on, each on its own."""

import functools
from typing import TYPE_CHECKING, Any, TypeVar

Value = TypeVar("Value", covariant=True)


class lazy(functools.cached_property[Value]):
    """Python 3.11's `cached_property` holds one lock for all of a class's instances. This holds none."""

    if not TYPE_CHECKING:

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))
