"""Box2D, which the real CarRacing needs and which has to be built from source."""

import importlib.util
import shlex
import sys

from jaxevo._internal.errors import require


def require_box2d(task: str) -> None:
    """Says how to install Box2D, if it is missing. Gymnasium's own advice fails on this Python."""
    require(
        importlib.util.find_spec("Box2D"),
        f"{task} needs Box2D, which pip builds with swig and g++. On Debian or Ubuntu, run:\n"
        "  sudo apt-get install swig g++\n"
        f"  {shlex.quote(sys.executable)} -m pip install 'jaxevo[carracing]'",
    )
