"""Two-layer stock token classifiers."""

import torch
import transformers as tf

from support.tiny import LABELS, SIZES, bert_tokenizer


def write_stock(folder, kind="bert", labels=LABELS, bias=None, tokenizer=None):
    """With a `bias`, the head gives every word those scores."""
    torch.manual_seed(0)
    tokenizer = tokenizer or bert_tokenizer()
    sizes = {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64} if kind == "distilbert" else SIZES
    sizes = sizes | ({"entity_vocab_size": 4} if kind == "luke" else {})
    config = tf.AutoConfig.for_model(
        kind,
        vocab_size=len(tokenizer),
        max_position_embeddings=64,
        pad_token_id=tokenizer.pad_token_id,
        **sizes,
    )
    config.id2label, config.label2id = dict(enumerate(labels)), {name: n for n, name in enumerate(labels)}
    model = tf.AutoModelForTokenClassification.from_config(config)
    model.classifier.weight.data *= 1000 if bias is None else 0
    model.classifier.bias.data += 0 if bias is None else torch.tensor(bias)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
