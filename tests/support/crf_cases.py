"""Random inputs for the CRF, and a count of the work that it does."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mvpn.inputs.tags import bio_labels, label_ids
from mvpn.modeling_mvpn.classifier import Classifier


def labels_for(types):
    return bio_labels(map(str, range(types)))


def random_case(labels, lengths, width, emissions=2.0, transitions=1.0, seed=0):
    """A classifier, logits, legal gold labels and a mask. `emissions` and `transitions` are scales."""
    torch.manual_seed(seed)
    classifier = Classifier(4, labels, 0.0)
    for weight in classifier.crf.parameters():
        weight.data.normal_().mul_(transitions)
    logits = emissions * torch.randn(len(lengths), width, len(labels))
    mask = torch.arange(width) < torch.tensor(lengths)[:, None]
    gold = torch.tensor([label_ids(row, labels) for row in torch.randint(len(labels), mask.shape).tolist()])
    return classifier, logits, gold.masked_fill(~mask, -100), mask


class Work(TorchDispatchMode):
    """Records each tensor operation, and the number of elements that they give."""

    def __init__(self):
        super().__init__()
        self.calls, self.elements = [], 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        sources, results = (
            [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]
            for values in (args, result)
        )
        self.calls.append((operation, sources, results))
        if not operation.is_view:
            self.elements += sum(tensor.numel() for tensor in results)
        return result
