"""Runs `mvpn`, and kills it at the Nth call of a method. Takes MODULE:CLASS.METHOD N[,VALUE...] ARGS

Only calls that have each VALUE among their arguments count.
"""

import os
import pkgutil
import re
import signal
import sys
from itertools import count

from mvpn.cli import main

target, limit, *arguments = sys.argv[1:]
limit, *values = limit.split(",")
owner, name = re.fullmatch(r"(.*)[.:](\w+)", target).groups()
method, calls = getattr(pkgutil.resolve_name(owner), name), count(1)


def dying(*args, **kwargs):
    if (not values or set(values) <= set(map(str, args))) and next(calls) == int(limit):
        os.kill(os.getpid(), signal.SIGKILL)
    return method(*args, **kwargs)


setattr(pkgutil.resolve_name(owner), name, dying)
main(arguments)
