"""Trains and then tags as one of two processes, and saves its weights: WORK_DIR COMMANDS_JSON"""

import json
import os
import sys

import torch

from mvpn.cli import main
from mvpn.training.trainer import MVPNTrainer

work, rank, step = sys.argv[1], os.environ["RANK"], MVPNTrainer.training_step
has_picture = []


def recording_step(self, model, inputs, *args, **kwargs):
    has_picture.append("pyramid" in inputs and bool(inputs["pyramid_mask"].any()))
    torch.save((has_picture, self.model.state_dict()), f"{work}/rank{rank}.pt")
    return step(self, model, inputs, *args, **kwargs)


MVPNTrainer.training_step = recording_step
sys.exit(max(map(main, json.loads(sys.argv[2]))))
