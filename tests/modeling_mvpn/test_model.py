"""The method's invariants, and the fusion against a plain transcription of its formulas."""

import math

import pytest
import torch
import transformers as tf
from support.tiny import LABELS, SIZES, picture
from torch.nn import functional as F

import mvpn
from mvpn.modeling_mvpn.optimization import encoder_rates
from mvpn.modeling_mvpn.pyramid import pool_boxes
from mvpn.training.assembly import assemble
from mvpn.training.recipes import VARIANTS, make_recipe

TEXT = "we saw Ana today"
REGIONS = [{"box": [4, 4, 40, 30], "caption": "a dog"}, {"box": [20, 10, 60, 44], "caption": "a person here"}]
POST = {"text": TEXT, "image": picture(), "caption": "a photo of a dog", "regions": REGIONS, "relevance": 0.3}
ENCODERS = ["bert", "roberta", "xlm-roberta", "electra", "camembert", "modernbert"]
BACKBONES = ["siglip", "vit", "dinov2", "clip-vision"]


@torch.no_grad()
def logits(tagger, *posts):
    return tagger.model(**tagger.processor(list(posts))).logits


def same(first, second):
    return torch.allclose(first, second, atol=2e-5)


@torch.no_grad()
def test_fusion_follows_the_formulas(build):
    tagger = build(relevance_filter="soft")
    inputs, fusion = tagger.processor(POST), tagger.model.fusion
    names = ("pixel_values", "boxes", "box_index", "caption_ids", "caption_slots")
    features = tagger.model.extract_features(**{name: inputs[name] for name in names})

    def norm(values):
        return F.layer_norm(values, values.shape[-1:])

    aggregated = []  # A[j][i], for the picture and its two regions.
    for j in range(3):
        context = fusion.aggregation.caption(norm(features["caption_vectors"][0, 0, j]))
        stages = zip(
            fusion.aggregation.stages, features["pyramid"][0, 0, j].split([8, 16, 24, 32], 1), strict=True
        )
        aggregated.append([0.3 * (convolution(norm(stage)) + context) for convolution, stage in stages])

    hidden, gates = fusion.encoder.embeddings(inputs["input_ids"])[0], []
    for number, layer in enumerate(fusion.encoder.encoder.layer):
        rows = slice(4 * number, 4 * number + 4)
        weight, bias = fusion.gate.scores.weight[rows], fusion.gate.scores.bias[rows]
        gates.append([F.leaky_relu(weight @ torch.cat(a).mean(0) + bias).softmax(0) for a in aggregated])
        prompt = torch.cat(
            [sum(g[i] * a[i] for i in range(4)) for g, a in zip(gates[-1], aggregated, strict=True)]
        )
        prompt_keys, prompt_values = (prompt @ fusion.keys_values[number].weight.T).chunk(2, 1)
        own = layer.attention.self
        keys, values = (
            torch.cat([prompt_keys, own.key(hidden)]),
            torch.cat([prompt_values, own.value(hidden)]),
        )
        heads = zip(own.query(hidden).chunk(2, 1), keys.chunk(2, 1), values.chunk(2, 1), strict=True)
        mixed = torch.cat([(q @ k.T / math.sqrt(16)).softmax(1) @ v for q, k, v in heads], 1)
        hidden = layer.attention.output(mixed, hidden)
        hidden = layer.output(layer.intermediate(hidden), hidden)

    expected = tagger.model.classifier.linear(hidden[inputs["word_starts"][0]])
    explained = tagger.model(**inputs, explain=True)
    assert same(tagger.model(**inputs).logits[0], expected)
    assert same(explained.logits[0], expected)
    assert same(explained.gates[0, :, :3], torch.stack([torch.stack(layer) for layer in gates]))


@pytest.mark.parametrize("encoder", ENCODERS)
@torch.no_grad()
def test_without_prompts_the_model_is_the_stock_encoder(build, parts_folder, encoder):
    tagger = build(text_encoder=str(parts_folder / encoder), relevance_filter="soft")
    stock = tf.AutoModel.from_pretrained(parts_folder / encoder)
    stock.load_state_dict(tagger.model.fusion.encoder.state_dict(), strict=False)
    inputs = tagger.processor(TEXT)
    expected = tagger.model.classifier(
        stock(inputs["input_ids"]).last_hidden_state[0, inputs["word_starts"][0]]
    )
    assert same(logits(tagger, TEXT)[0], expected)
    together = logits(tagger, TEXT, POST | {"relevance": 0}, POST, TEXT * 3)[:, :4]
    assert same(together[0], expected) and same(together[1], expected)
    assert not same(together[2], expected)


def test_hard_filter_passes_all_or_nothing(build):
    hard, unfiltered = build(variant="hard"), build(variant="no-filter")
    assert same(logits(hard, POST), logits(unfiltered, POST))
    assert same(logits(hard, POST | {"relevance": 0.2}), logits(unfiltered, TEXT))


def test_absent_regions_draw_no_attention(build):
    tagger = build()
    attention = tagger.model(**tagger.processor(POST), explain=True).slot_attention[0]
    assert (attention[:, :3] > 0).all() and (attention[:, 3] == 0).all()
    assert same(logits(tagger, POST), logits(build(max_regions=2), POST))


def test_a_caption_alone_and_a_picture_alone_are_inputs(build):
    tagger = build(relevance_filter="soft")
    caption = {"text": TEXT, "caption": "a dog"}
    assert not same(logits(tagger, caption), logits(tagger, TEXT))
    assert same(logits(tagger, caption), logits(tagger, caption | {"relevance": 1}))
    assert not same(logits(tagger, POST | {"caption": "", "regions": []}), logits(tagger, TEXT))


@pytest.mark.parametrize(
    "values", [{}, {"region_pooling": "crop", "caption_encoder": "shared"}, {"window": 16}]
)
def test_a_result_depends_on_neither_batch_nor_padding(build, values):
    tagger = build(**values)
    posts = [
        POST,
        "Bo",
        {"text": TEXT * 9, "image": picture("LOC", size=(40, 96))},
        {"text": "x", "caption": "a"},
    ]
    for post, together in zip(posts, logits(tagger, *posts), strict=True):
        alone = logits(tagger, post)[0]
        assert same(alone, together[: len(alone)])


def test_inputs_that_are_switched_off_never_count(build):
    tagger = build(use_pixels=False, use_dense_captions=False)
    assert "pixel_values" not in tagger.processor(POST)
    assert same(logits(tagger, POST), logits(tagger, {"text": TEXT, "caption": POST["caption"]}))
    text_only = build(variant="bert-crf")
    assert same(logits(text_only, POST | {"image": "missing.jpg"}), logits(text_only, TEXT))


@pytest.mark.parametrize("stage", range(4))
@torch.no_grad()
def test_gate_weight_i_weighs_stage_i(build, stage):
    tagger = build()
    fusion = tagger.model.fusion
    fusion.gate.scores.weight.zero_()
    fusion.gate.scores.bias.copy_(100 * torch.eye(4)[stage].repeat(2))
    for index, projection in enumerate(fusion.aggregation.stages):
        before = logits(tagger, POST)
        projection.weight.neg_()
        assert same(logits(tagger, POST), before) == (index != stage)


@pytest.mark.parametrize(
    "values",
    [{"variant": name} for name in VARIANTS]
    + [{"caption_encoder": "shared"}, {"use_gate": False}, {"agreement": 1.0}]
    + [{"text_encoder": "modernbert"}, {"backbone": "siglip"}],
    ids=str,
)
def test_a_gradient_reaches_every_trainable_part_and_no_other(build, parts_folder, values):
    values = values | {
        name: str(parts_folder / values[name]) for name in {"text_encoder", "backbone"} & {*values}
    }
    tagger = build(picture_dropout=0.0, **values)
    model = tagger.model.train()
    frozen = [
        {name: value.clone() for name, value in part.state_dict().items()} for part in model.frozen_parts()
    ]
    post = POST | {"tokens": TEXT.split(), "ner_tags": ["O", "O", "I-PER", "I-PER"]}
    model(**tagger.processor.collator(model.config)([post])).loss.backward()
    for name, weight in model.named_parameters():
        is_frozen = (
            name.startswith(("pyramid", "caption_encoder")) or weight is model.get_input_embeddings().weight
        )
        assert weight.grad is None if is_frozen else weight.grad.any(), name
    for part, before in zip(model.frozen_parts(), frozen, strict=True):  # BatchNorm's statistics among them.
        assert all(torch.equal(value, before[name]) for name, value in part.state_dict().items())
    grouped = [weight for group in model.parameter_groups() for weight in group["params"]]
    assert len(grouped) == sum(weight.requires_grad for weight in model.parameters())


@pytest.mark.parametrize("backbone", BACKBONES)
@torch.no_grad()
def test_a_transformers_pyramid_is_four_of_its_layers_after_its_own_preprocessing(
    build, parts_folder, backbone
):
    tagger, folder = build(backbone=str(parts_folder / backbone)), parts_folder / backbone
    image, stock = picture(size=(32, 32)), tf.AutoModel.from_pretrained(folder)
    pixels = tf.AutoImageProcessor.from_pretrained(folder)(image, return_tensors="pt")["pixel_values"]
    layers = getattr(stock, "vision_model", stock)(pixels, output_hidden_states=True).hidden_states[1:]
    maps = torch.cat(layers, 2)[0, -16:].T.unflatten(1, (4, 4))
    inputs = tagger.processor(TEXT, image)
    found = tagger.model.extract_features(*(inputs[name] for name in ("pixel_values", "boxes", "box_index")))
    assert torch.allclose(found["pyramid"][0, 0, 0], F.adaptive_avg_pool2d(maps, 2).flatten(1).T, atol=1e-4)


@torch.no_grad()
def test_modernbert_keeps_its_local_layers_under_prompts(build, parts_folder):
    tagger = build(text_encoder=str(parts_folder / "modernbert"))
    attention = tagger.model.fusion.encoder.layers[0].attn
    attention.sliding_window = 3  # Both layers are local now, so a word sees four pieces to each side.
    near, far = (
        logits(tagger, POST | {"text": f"we saw Ana today is here we saw {name}"})[0] for name in ("Bo", "Cy")
    )
    assert same(near[:4], far[:4]) and not same(near[4], far[4])
    assert not same(near[0], logits(tagger, "we saw Ana today is here we saw Bo")[0, 0])


@torch.no_grad()
def test_without_the_gate_each_layer_gets_the_mean_of_the_stages(build):
    tagger = build(use_gate=False)
    assert (tagger.model(**tagger.processor(POST), explain=True).gates[0, :, :3] == 0.25).all()


@pytest.mark.parametrize(("encoder", "top"), [("bert", "encoder.layer.1."), ("modernbert", "final_norm")])
def test_rates_fall_from_layer_to_layer_by_default(build, parts_folder, encoder, top):
    model = build(text_encoder=str(parts_folder / encoder), freeze_word_embeddings=False).model
    rates = {weight: group["lr"] for group in model.parameter_groups() for weight in group["params"]}
    for part, rate in ((top, 1e-4), (".0.", 0.85e-4), ("embeddings", 0.85**2 * 1e-4)):
        found = [rates[weight] for name, weight in model.fusion.encoder.named_parameters() if part in name]
        assert found and found == pytest.approx([rate] * len(found))


def test_rates_follow_the_encoders_depth():
    assert (encoder_rates(12), encoder_rates(24)) == ((1e-4, 0.85), (5e-5, 0.922))


def test_roi_pooling_is_the_mean_over_each_quarter():
    maps = torch.randn(1, 3, 8, 8)
    pooled = pool_boxes(maps, torch.tensor([[[0.25, 0.0, 0.75, 1.0]]]))[0, 0]
    assert same(pooled, F.adaptive_avg_pool2d(maps[0, :, :, 2:6], 2).flatten(1).T)


def test_a_crop_may_come_as_a_picture(build):
    tagger = build(region_pooling="crop")
    crops = [{"image": POST["image"].crop(region["box"]), "caption": region["caption"]} for region in REGIONS]
    assert same(logits(tagger, POST), logits(tagger, POST | {"regions": crops}))


def test_bfloat16_keeps_the_crf_in_float32(build, tmp_path):
    tagger = build()
    tagger.save_pretrained(tmp_path)
    half = mvpn.load(tmp_path, dtype="bfloat16", device="cpu")
    assert half.model.classifier.crf.transitions.dtype == torch.float32
    assert torch.allclose(logits(half, POST), logits(tagger, POST), atol=0.2)


@pytest.mark.parametrize("kind", ["deberta-v2", "distilbert"])
def test_an_encoder_that_would_ignore_the_prompts_is_refused(kind):
    with pytest.raises(ValueError, match="would ignore the visual prompts"):
        mvpn.MVPNConfig(text_config=tf.AutoConfig.for_model(kind))


def test_an_ner_checkpoint_keeps_its_head_by_label(parts, tmp_path):
    tokenizer = tf.AutoTokenizer.from_pretrained(parts["text_encoder"])
    names = dict(enumerate(["B-PER", "O", "I-PER", "B-ORG", "I-ORG"]))
    source = tf.BertForTokenClassification(tf.BertConfig(vocab_size=len(tokenizer), id2label=names, **SIZES))
    source.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    model, _ = assemble(make_recipe("lite", **parts | {"text_encoder": str(tmp_path)}), LABELS)
    head = model.classifier.linear.weight
    assert torch.equal(head[[3, 0, 4]], source.classifier.weight[:3])
    assert not torch.equal(head[1], source.classifier.weight[3])


def test_the_backbone_in_bfloat16_follows_its_weights_and_saves_no_copy(build):
    model = build().model
    pyramid, names = model.pyramid, model.state_dict().keys()
    pixels, boxes = torch.randn(2, 3, 64, 64), torch.tensor([[[0.0, 0.0, 1.0, 1.0]]] * 2)
    for _ in range(2):
        changed = {name: values * 1.2 + 0.01 for name, values in pyramid.state_dict().items()}
        pyramid.load_state_dict(changed)
        exact = pyramid(pixels, boxes)
        with torch.autocast("cpu", torch.bfloat16):
            rough = pyramid(pixels, boxes)
        assert (rough - exact).norm() < 0.03 * exact.norm()
    assert model.state_dict().keys() == names
