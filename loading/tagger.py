"""`mvpn.load`: a saved model, an export or a stock token classifier, as a pipeline."""

import os
from typing import Any

import torch

from ..auto import MVPNConfig, MVPNForTokenClassification, MVPNPipeline, MVPNProcessor
from ..hub.folder import ModelFolder
from ..names.list_file import Rows
from ..names.name_list import NameList
from .stock import load_stock, stock_config


def load(
    model: str | os.PathLike[str],
    device: torch.device | str | int | None = None,
    dtype: torch.dtype | str | None = None,
    ocr_recogniser: str | None = None,
    names: str | os.PathLike[str] | Rows | NameList | None = None,
    **hub_options: Any,
) -> MVPNPipeline:
    """Load a saved model, an ONNX export or a stock token classifier, without running its remote code.

    Args:
        model: A folder or a Hub id. A stock model, such as "dslim/bert-base-NER", works too.
        device: Such as "cpu" or "cuda:1". The default is the first accelerator, if there is one.
        dtype: "float32" or "bfloat16". By default the networks compute in bfloat16 if the device has it and
            training found that the model's tags hold, and otherwise in the type of the stored weights.
        ocr_recogniser: For writing in another script: a language such as "cyrillic", or an .onnx file.
        names: Names to find whatever the model says: a CSV or xlsx file, or dicts, with `name`, `type` and
            perhaps `aliases`. Every entity then has a `name`.
        hub_options: `revision`, `token`, `cache_dir` and the like.

    Returns:
        The tagger.

    Example:
        tagger = mvpn.load("runs/my-model")
        tagger({"text": "Mickey is home", "image": "dog.jpg"})
    """
    name_list = names if names is None or isinstance(names, NameList) else NameList(names)
    tagger = _load(os.fspath(model), device, dtype, **hub_options)
    if name_list:
        name_list.spell_types_as(tagger.model.config.entity_types)
        tagger.name_list = name_list
    if ocr_recogniser:
        tagger.use_recogniser(ocr_recogniser)
    return tagger


def _load(source: str, device: Any, dtype: torch.dtype | str | None, **hub_options: Any) -> MVPNPipeline:
    config = own_config(source, **hub_options)
    if config is None:
        stock, processor = load_stock(source, stock_config(source, **hub_options), dtype, **hub_options)
        stock.name_or_path = source
        return MVPNPipeline(stock, processor=processor, device=device)
    processor = MVPNProcessor.from_pretrained(source, **hub_options)
    if config.onnx:
        from .runtime import load_export

        return load_export(source, config, processor, **hub_options)
    network = MVPNForTokenClassification.from_pretrained(source, dtype=dtype or "auto", **hub_options)
    return MVPNPipeline(network, processor=processor, device=device, bfloat16=False if dtype else None)


def load_config(model: str | os.PathLike[str], **hub_options: Any) -> MVPNConfig:
    """The config of the tagger that `load` would give, without loading its weights."""
    source = os.fspath(model)
    return own_config(source, **hub_options) or stock_config(source, **hub_options)


def own_config(source: str, **hub_options: Any) -> MVPNConfig | None:
    """`None` if `source` holds another kind of model."""
    ModelFolder(source).recover()
    try:
        return MVPNConfig.from_source(source, **hub_options)
    except ValueError:
        if MVPNConfig.get_config_dict(source, **hub_options)[0].get("model_type") in (None, "mvpn"):
            raise
        return None
