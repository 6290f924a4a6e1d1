"""Fine-tune a model to your own labels with the stock Trainer. Needs `datasets`, and not `mvpn`.

    python examples/finetune_trainer.py MODEL train.jsonl OUT

Each row has `tokens`, `ner_tags` (BIO) and any other fields of a post, such as `image` (a path).
"""

import sys
from itertools import accumulate
from uuid import uuid4

import torch
from datasets import Dataset
from transformers import Trainer, TrainingArguments, pipeline

source, data, output_dir = sys.argv[1:]
posts = Dataset.from_json(data)
tagger = pipeline("token-classification", model=source, trust_remote_code=True)
model, processor = tagger.model, tagger.processor

known = {label[2:] for label in model.config.labels if label != "O"}
taught = {tag[2:] for tags in posts["ner_tags"] for tag in tags if tag != "O"}


def with_known_types(post):
    """Let the model mark its types that the data lacks. Left as O, they would be unlearnt."""
    tags, tokens = list(post["ner_tags"]), post["tokens"]
    starts = list(accumulate((len(token) + 1 for token in tokens), initial=0))
    for entity in tagger(dict(post, text=" ".join(tokens)), ignore_labels=taught):
        first, end, name = (
            starts.index(entity["start"]),
            starts.index(entity["end"] + 1),
            entity["entity_group"],
        )
        if set(tags[first:end]) == {"O"}:
            tags[first:end] = [f"B-{name}"] + [f"I-{name}"] * (end - first - 1)
    return {"ner_tags": tags}


if known - taught:
    print(f"The data has no {', '.join(sorted(known - taught))}, so the model marks those itself.")
    posts = posts.map(with_known_types, new_fingerprint=uuid4().hex)
model.set_labels(["O", *(f"{prefix}-{name}" for name in sorted(known | taught) for prefix in "BI")])

# The frozen work, once. With `remove_unused_columns=False`, the collator would take raw posts instead.
rows = posts.map(
    processor.precompute, batched=True, batch_size=64, fn_kwargs={"model": model}, load_from_cache_file=False
)

trainer = Trainer(
    model,
    TrainingArguments(output_dir, num_train_epochs=4, warmup_steps=0.1, save_total_limit=1),
    train_dataset=rows.with_format("torch"),
    data_collator=processor.collator(model.config),
    processing_class=processor,
    optimizers=(torch.optim.AdamW(model.parameter_groups()), None),
)
trainer.train()
trainer.save_model()
