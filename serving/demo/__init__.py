"""A page for trying a model.

A Space runs this package on a model's remote code, with no `mvpn` installed. So at run time it imports
nothing of MVPN but `evaluation.markup` and `evaluation.changes`, which `space` uploads with it.
"""

from .server import serve

__all__ = ["serve"]
