"""The baseline: HVPNeT's computation from stock parts. Weights are random, which does not change its speed.

ResNet-50 on four 224x224 crops, without gradient, and BERT-base padded to 128 pieces; batch 8, fp32.
The ResNet takes the crops in four passes of eight, as in HVPNeT's code, or at once if that is faster.
Its inputs are ready tensors: it is not charged for decoding, detection, tokenising or a CRF.
"""

import time

import torch
import torchvision
from transformers import BertConfig, BertModel

BATCH, CROPS = 8, 4


def now(device: str) -> float:
    if device != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()


def baseline_seconds(device: str, training: bool) -> float:
    """Seconds a post, in the faster of the two ways."""
    return min(_median_seconds(device, training, crops_a_pass) for crops_a_pass in (BATCH, BATCH * CROPS))


def _median_seconds(device: str, training: bool, crops_a_pass: int) -> float:
    resnet = torchvision.models.resnet50().eval().to(device)
    bert = BertModel(BertConfig(vocab_size=28996)).train(training).to(device)
    optimizer = torch.optim.AdamW(bert.parameters())
    crops, ids = (
        torch.rand(BATCH * CROPS, 3, 224, 224, device=device),
        torch.randint(1000, (BATCH, 128), device=device),
    )
    times = []
    for _ in range(4 if device == "cpu" else 40):
        start = now(device)
        with torch.no_grad():
            for part in crops.split(crops_a_pass):
                resnet(part)
        with torch.set_grad_enabled(training):
            hidden = bert(ids).last_hidden_state
        if training:
            hidden.square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        times.append(now(device) - start)
    return sorted(times[1:])[len(times) // 2 - 1] / BATCH
