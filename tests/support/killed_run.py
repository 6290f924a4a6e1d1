"""Runs `mvpn`, and kills it at the Nth call of a method. Takes MODULE:CLASS.METHOD N ARGS"""

import os
import pkgutil
import signal
import sys
from itertools import count

from mvpn.cli import main

target, limit, *arguments = sys.argv[1:]
owner, _, name = target.rpartition(".")
method, calls = getattr(pkgutil.resolve_name(owner), name), count(1)


def dying(*args, **kwargs):
    if next(calls) == int(limit):
        os.kill(os.getpid(), signal.SIGKILL)
    return method(*args, **kwargs)


setattr(pkgutil.resolve_name(owner), name, dying)
main(arguments)
