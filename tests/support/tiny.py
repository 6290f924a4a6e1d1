"""Two-layer random parts of the real classes, and a corpus that only its pictures can decide."""

import json
import random
import string

import numpy as np
import open_clip
import torch
import transformers as tf
from PIL import Image, ImageDraw, ImageFont
from safetensors.torch import save_file
from tokenizers.pre_tokenizers import ByteLevel

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16, 24, 32], "depths": [1, 1, 1, 1]}
# Its second layer sees two pieces to each side.
MODERNBERT = {"local_attention": 4, "pad_token_id": 0, "cls_token_id": 2, "sep_token_id": 3}
MODERNBERT |= {"bos_token_id": 2, "eos_token_id": 3}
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
    for kind in ("bert", "roberta", "xlm-roberta", "electra", "camembert", "modernbert"):
        tokenizer = tokenizers.get(
            kind, tokenizers["bert" if kind in ("electra", "modernbert") else "roberta"]
        )
        own = MODERNBERT if kind == "modernbert" else {}
        config = tf.AutoConfig.for_model(
            kind, vocab_size=len(tokenizer), max_position_embeddings=130, **SIZES, **own
        )
        tf.AutoModel.from_config(config).save_pretrained(root / kind)
        tokenizer.save_pretrained(root / kind)


def write_transformer_backbones(root):
    vision = SIZES | {"num_hidden_layers": 4, "image_size": 32, "patch_size": 8}
    size = {"size": {"height": 32, "width": 32}}
    siglip = tf.SiglipConfig(
        text_config=SIZES | {"vocab_size": 8, "bos_token_id": 0, "eos_token_id": 1}, vision_config=vision
    )
    tf.SiglipModel(siglip).save_pretrained(root / "siglip")
    tf.SiglipImageProcessor(**size).save_pretrained(root / "siglip")
    tf.ViTModel(tf.ViTConfig(**vision)).save_pretrained(root / "vit")
    tf.ViTImageProcessor(**size, image_mean=[0.1, 0.2, 0.3]).save_pretrained(root / "vit")
    crop = {"size": {"shortest_edge": 32}, "crop_size": size["size"]}
    tf.Dinov2Model(tf.Dinov2Config(**vision)).save_pretrained(root / "dinov2")
    tf.BitImageProcessor(**crop).save_pretrained(root / "dinov2")
    tf.CLIPVisionModel(tf.CLIPVisionConfig(**vision)).save_pretrained(root / "clip-vision")
    tf.CLIPImageProcessor(**crop).save_pretrained(root / "clip-vision")


def write_chat_model(folder):
    tokenizer = bert_tokenizer()
    tokenizer.model_input_names = tokenizer.init_kwargs["model_input_names"] = ["input_ids", "attention_mask"]
    marks = ["<image>", "<fake_token_around_image>", "<end_of_utterance>", "<global-img>"]
    tokenizer.add_special_tokens({"extra_special_tokens": marks})
    text = SIZES | {"model_type": "llama", "vocab_size": len(tokenizer), "pad_token_id": 0}
    vision = SIZES | {"image_size": 32, "patch_size": 8}
    image_id = tokenizer.convert_tokens_to_ids("<image>")
    config = tf.Idefics3Config(
        text_config=text, vision_config=vision, image_token_id=image_id, pad_token_id=0
    )
    tf.Idefics3ForConditionalGeneration(config).save_pretrained(folder)
    images = tf.Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    template = "{% for part in messages[0].content %}{{ part.text or '<image>' }}{% endfor %} we saw"
    tf.Idefics3Processor(images, tokenizer, image_seq_len=4, chat_template=template).save_pretrained(folder)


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

    write_transformer_backbones(root)
    write_chat_model(root / "chat")

    folders = {"text_encoder": "bert", "caption_encoder": "bert", "backbone": "resnet", "detector": "detr"}
    settings = {"detector_size": 64, "captioner": "detections"}
    return {name: str(root / folder) for name, folder in folders.items()} | settings


def picture(kind="PER", seed=0, size=(64, 48)):
    noise = np.random.default_rng(seed).integers(-35, 35, (size[1] // 8, size[0] // 8, 3))
    return Image.fromarray((noise + COLOURS[kind]).astype(np.uint8)).resize(size)


def sign(*lines):
    image = Image.new("RGB", (240, 40 + 40 * len(lines)), "white")
    ImageDraw.Draw(image).multiline_text(
        (15, 15), "\n".join(lines), "black", ImageFont.load_default(30), spacing=14
    )
    return image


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
