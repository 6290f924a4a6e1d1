"""Copies the probe's splits, with a made-up relevance in place of CLIP's.

    python benchmarks/probe_relevance.py data/probe data/probe-relevance

The values are at the two ends of CLIP's usual range: high where the photo decides, and low where it misleads.
So they tell a model which kind of row it has, and test the filters' wiring, not their use on real posts.
"""

import json
import sys
from pathlib import Path

RELEVANCE = {"image": 0.3, "text": 0.15}

source, target = map(Path, sys.argv[1:])
target.mkdir(parents=True)
for split in source.glob("*.jsonl"):
    rows = map(json.loads, split.read_bytes().splitlines())
    lines = [json.dumps(row | {"relevance": RELEVANCE[row["decided_by"]]}) + "\n" for row in rows]
    (target / split.name).write_text("".join(lines))
