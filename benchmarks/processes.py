"""Gives a measurement a process of its own, so that none inherits another's caches or memory."""

import multiprocessing
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import transformers

from mvpn.vision.workers import stop_workers


def apart(function: Callable[..., Any], *inputs: Any) -> tuple[Any, float]:
    """The result from a fresh process, and the peak memory in GB of that process or a child of it."""
    multiprocessing.set_forkserver_preload(["__main__"])
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak, function, *inputs).result()


def _with_peak(function: Callable[..., Any], *inputs: Any) -> tuple[Any, float]:
    transformers.logging.disable_progress_bar()
    result = function(*inputs)
    stop_workers()
    peaks = (resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return result, max(peaks) / 1e6
