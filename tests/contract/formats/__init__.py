"""The registry: the ROWS of every module in this folder."""

import importlib
import pkgutil

FORMATS = [
    row
    for module in pkgutil.iter_modules(__path__)
    for row in importlib.import_module(f"{__name__}.{module.name}").ROWS
]
