"""Draws a reliability plot from the output of `mvpn evaluate --json`.

python benchmarks/reliability.py scores.json plot.png
"""

import json
import sys
from pathlib import Path

from matplotlib import pyplot as plt

calibration = json.loads(Path(sys.argv[1]).read_text())["calibration"]
figure, axes = plt.subplots(figsize=(4.6, 4.4), layout="constrained")
axes.plot([0, 1], [0, 1], color="0.7", linestyle="--")
axes.plot(*zip(*((row["score"], row["accuracy"]) for row in calibration["bins"]), strict=True), marker="o")
for row in calibration["bins"]:
    axes.annotate(
        row["entities"], (row["score"], row["accuracy"]), (4, -11), textcoords="offset points", fontsize=8
    )
axes.set(xlabel="Mean score in bin (labels: entities)", ylabel="Share of entities that are right")
axes.set_title(f"Expected calibration error {calibration['ece']:.3f}")
figure.savefig(sys.argv[2], dpi=110)
