"""Two-layer random parts of the real classes, and a corpus that only its pictures can decide."""

import json
import random
import string

import numpy as np
import open_clip
import torch
import transformers as tf
from PIL import Image
from safetensors.torch import save_file
from tokenizers.pre_tokenizers import ByteLevel

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16, 24, 32], "depths": [1, 1, 1, 1]}
WORDS = [
    "Ana",
    "Bo",
    "Cy",
    "Di",
    "is",
    "here",
    "we",
    "saw",
    "today",
    "a",
    "photo",
    "of",
    "dog",
    "person",
    "http",
]
COLOURS = {"PER": (220, 40, 40), "LOC": (40, 40, 220)}
LABELS = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]


def bert_tokenizer():
    marks = string.ascii_letters + string.digits + string.punctuation + "北京人"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *marks, *(f"##{mark}" for mark in marks)]
    return tf.BertTokenizer({piece: i for i, piece in enumerate(dict.fromkeys(pieces))}, do_lower_case=False)


def write_encoders(root):
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokenizers = {
        "bert": bert_tokenizer(),
        "roberta": tf.RobertaTokenizer(
            {p: i for i, p in enumerate(specials + sorted(ByteLevel.alphabet()))}, []
        ),
        "xlm-roberta": tf.XLMRobertaTokenizer([(p, -1.0) for p in [*specials, "▁", *string.ascii_letters]]),
    }
    for kind in ("bert", "roberta", "xlm-roberta", "electra", "camembert"):
        tokenizer = tokenizers.get(kind, tokenizers["bert" if kind == "electra" else "roberta"])
        config = tf.AutoConfig.for_model(
            kind, vocab_size=len(tokenizer), max_position_embeddings=130, **SIZES
        )
        tf.AutoModel.from_config(config).save_pretrained(root / kind)
        tokenizer.save_pretrained(root / kind)


def write_parts(root):
    """Returns the settings that make a recipe tiny."""
    torch.manual_seed(0)
    write_encoders(root)
    tf.ResNetModel(tf.ResNetConfig(**RESNET)).save_pretrained(root / "resnet")

    sizes = {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in
             {"layers": 1, "attention_heads": 2, "ffn_dim": 128}.items()}  # fmt: skip
    backbone = tf.ResNetConfig(**RESNET, out_features=["stage4"])
    names = {0: "person", 1: "dog"}
    detector = tf.DetrForObjectDetection(
        tf.DetrConfig(
            backbone_config=backbone, d_model=32, num_queries=5, id2label=names, init_std=0.3, **sizes
        )
    )
    detector.class_labels_classifier.bias.data = torch.tensor([8.0, 0.0, -8.0])
    detector.bbox_predictor.layers[-1].weight.data *= 0.05
    detector.save_pretrained(root / "detr")

    tokenizer = bert_tokenizer()
    text = SIZES | {
        "vocab_size": len(tokenizer),
        "encoder_hidden_size": 32,
        "bos_token_id": 2,
        "sep_token_id": 3,
    }
    config = tf.BlipConfig(text_config=text, vision_config=SIZES | {"image_size": 32, "patch_size": 16})
    tf.BlipForConditionalGeneration(config).save_pretrained(root / "blip")
    tf.BlipProcessor(tf.BlipImageProcessor(size={"height": 32, "width": 32}), tokenizer).save_pretrained(
        root / "blip"
    )

    clip = {
        "embed_dim": 8,
        "vision_cfg": {"image_size": 32, "layers": 1, "width": 16, "head_width": 8, "patch_size": 16},
        "text_cfg": {"context_length": 16, "width": 8, "heads": 1, "layers": 1},
    }
    weights = open_clip.CLIP(**clip).state_dict()
    for norm, projection in (("visual.ln_post", "visual.proj"), ("ln_final", "text_projection")):
        weights[f"{norm}.bias"] += 1  # A shared direction, so that cosines are positive.
        weights[projection] = weights[projection] + 0.5
    (root / "clip").mkdir()
    save_file(weights, root / "clip/open_clip_model.safetensors")
    (root / "clip/open_clip_config.json").write_text(json.dumps({"model_cfg": clip}))

    folders = {"text_encoder": "bert", "caption_encoder": "bert", "backbone": "resnet", "detector": "detr"}
    return {name: str(root / folder) for name, folder in folders.items()} | {"detector_size": 64}


def picture(kind="PER", seed=0, size=(64, 48)):
    noise = np.random.default_rng(seed).integers(-35, 35, (size[1] // 8, size[0] // 8, 3))
    return Image.fromarray((noise + COLOURS[kind]).astype(np.uint8)).resize(size)


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def write_corpus(root, sizes=(("train", 48), ("valid", 12), ("test", 12))):
    """A name is a PER under a red picture and a LOC under a blue one."""
    generator = random.Random(0)
    (root / "images").mkdir(parents=True)
    for split, count in sizes:
        rows = []
        for index in range(count):
            kind, name, image = (
                list(COLOURS)[index % 2],
                generator.choice(WORDS[:4]),
                f"images/{split}{index}.png",
            )
            tokens = generator.choice(["{} is here", "we saw {} today", "we saw {}"]).format(name).split()
            picture(kind, generator.randrange(10**6)).save(root / image)
            tags = [f"B-{kind}" if token == name else "O" for token in tokens]
            rows.append({"tokens": tokens, "ner_tags": tags, "image": image, "kind": kind})
        write_rows(root / f"{split}.jsonl", rows)
    return root


def flags(settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
