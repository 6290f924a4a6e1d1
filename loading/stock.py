"""A stock token classifier, such as dslim/bert-base-NER, as a text-only tagger with its own head."""

from typing import Any, NoReturn

import torch
from torch import Tensor, nn
from transformers import (
    AutoConfig,
    AutoModelForTokenClassification,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from ..auto import MVPNConfig, MVPNForTokenClassification, MVPNProcessor
from ..inputs.tags import bio_labels
from ..modeling_mvpn.classifier import Classifier
from ..vision.parts import load_pretrained, naming_failures
from .stock_head import BioHead, head_of, parse_labels
from .stock_words import STOCK_STYLE, StockProcessor

_TEXT_ONLY = {
    "use_pixels": False,
    "use_global_caption": False,
    "use_dense_captions": False,
    "relevance_filter": "none",
}


class StockTagger(MVPNForTokenClassification):
    """Its head is the stock model's and not an MVPN checkpoint's, so it is only for tagging."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(
            "This is a stock token classifier, which mvpn.load reads from where it is. To make an MVPN model "
            "of it, run `mvpn train DATA --start-from MODEL`."
        )

    save_pretrained = push_to_hub = set_labels = _refuse


def is_token_classifier(config: PreTrainedConfig) -> bool:
    return any(name.endswith("ForTokenClassification") for name in config.architectures or [])


def stock_config(source: str, **hub_options: Any) -> MVPNConfig:
    """The config of the stock model at `source` as a tagger. What cannot be one is refused."""
    with naming_failures("model", source):
        stock = AutoConfig.from_pretrained(source, trust_remote_code=False, **hub_options)
        if not is_token_classifier(stock):
            raise ValueError("it is neither an MVPN model nor a token classifier. `mvpn train` makes one.")
        if getattr(stock, "max_position_embeddings", 0) < 1 or hasattr(stock, "max_2d_position_embeddings"):
            raise ValueError(f"a {stock.model_type} model is no plain text encoder, as BERT is.")
        labels = bio_labels(label.type for label in parse_labels(stock.id2label) if label.type)
    return MVPNConfig(text_config=stock, id2label=dict(enumerate(labels)), **_TEXT_ONLY)


def load_stock(
    source: str, config: MVPNConfig, dtype: torch.dtype | str | None = None, **hub_options: Any
) -> tuple[StockTagger, MVPNProcessor]:
    with naming_failures("model", source):
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False, **hub_options)
        stock = load_pretrained(AutoModelForTokenClassification, source, **hub_options)
        head = head_of(stock)
        _check_parts(stock, head, tokenizer)
    if dtype:
        stock.to(getattr(torch, dtype) if isinstance(dtype, str) else dtype)

    with torch.device("meta"):  # Both of its parts are replaced.
        model = StockTagger(config)
    model.fusion.encoder = stock.base_model
    model.classifier = Classifier(1, config.labels, dropout=0.0)
    model.classifier.linear = BioHead(head, parse_labels(stock.config.id2label))  # type: ignore[assignment]
    for scores in model.classifier.crf.parameters():
        nn.init.zeros_(scores)  # The CRF only keeps the tags legal.

    return model, StockProcessor(tokenizer, config.layout, word_style=STOCK_STYLE)


@torch.no_grad()
def _check_parts(stock: PreTrainedModel, head: nn.Module, tokenizer: PreTrainedTokenizerBase) -> None:
    """Try a sentence, to see that the model is an encoder and then a head, read as MVPN will read it."""
    ids: Tensor = tokenizer("Ana is here", return_tensors="pt")["input_ids"]
    if ids[0, [0, -1]].tolist() != [tokenizer.cls_token_id, tokenizer.sep_token_id]:
        raise ValueError("its tokenizer does not put a text between [CLS] and [SEP], as BERT's does.")
    ours, theirs = head(stock.base_model(ids).last_hidden_state), stock(ids).logits
    if ours.shape != theirs.shape or not torch.allclose(ours, theirs, atol=1e-4):
        raise ValueError("its head is more than layers on top of the encoder's last output.")
