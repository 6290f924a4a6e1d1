"""What only a GPU can show. `MVPN_TEST_GPU=1 pytest tests/test_gpu.py` runs these."""

import pytest
import torch
import transformers as tf
from support.tiny import picture

import mvpn
from mvpn.training.cache import FeatureCache
from mvpn.training.trainer import MVPNTrainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="It needs a GPU and MVPN_TEST_GPU=1.")


@pytest.mark.parametrize("values", [{}, {"caption_encoder": "shared"}], ids=str)
def test_replayed_steps_equal_plain_ones(build, tmp_path, monkeypatch, values):
    posts = [
        {
            "tokens": ["we", "Ana"] * n,
            "ner_tags": ["O", "B-PER"] * n,
            "caption": "a dog",
            "context": "Bo " * n,
        }
        for n in range(1, 25)
    ]

    posts[0] |= {"image": b"broken"}  # Its features stay in memory, and the others' go to files.

    def weights():
        tagger = build(picture_dropout=0.0, context_dropout=0.0, **values)
        for module in tagger.model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.0
        rows = FeatureCache(tagger.model.cuda(), tagger.processor).rows(posts)
        args = tf.TrainingArguments(
            tmp_path, optim="sgd", learning_rate=0.05, per_device_train_batch_size=4, save_strategy="no"
        )
        MVPNTrainer(tagger.model, args, tagger.processor, train_dataset=rows).train()
        return torch.cat([weight.flatten() for weight in tagger.model.parameters()])

    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda self: replays.append(replay(self)))
    replayed = weights()
    monkeypatch.setattr(MVPNTrainer, "_can_replay", lambda *_: False)
    assert len(replays) >= 10 and torch.allclose(replayed, weights(), atol=1e-4)


def test_a_gpu_trains_and_tags_as_a_cpu_does(trained, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    posts = [{"text": "we saw Ana", "images": [picture("PER" if n % 2 else "LOC", n)]} for n in range(600)]
    posts += ["", {"text": "we saw Bo " * 99, "images": [picture(), b"broken"]}]
    on_cpu, on_gpu = (
        mvpn.load(trained, device=name)(posts, skip_bad_pictures=True) for name in ("cpu", "cuda")
    )
    assert on_gpu == [[pytest.approx(entity, abs=1e-2) for entity in found] for found in on_cpu]
    assert [found[0]["entity_group"] for found in on_gpu[:2]] == ["LOC", "PER"]
