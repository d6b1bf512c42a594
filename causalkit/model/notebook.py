"""The hook through which Jupyter shows diagrams and results."""

import pkgutil
from typing import Any


class Shown:
    """Jupyter asks the object itself for its picture, so the request is passed on to the display by name."""

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> Any:
        return pkgutil.resolve_name("causalkit.display.notebook:bundle")(self)
