"""A post gives the same entities by every route."""

import base64
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from datasets import Dataset
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.request_parts import eager
from support.tiny import picture, read_rows, sign, write_rows

import mvpn
from mvpn.corpora.corpus import Corpus
from mvpn.inputs.checks import as_post
from mvpn.serving.export import export_model
from mvpn.training.cache import FeatureCache
from mvpn.vision import decoding
from mvpn.vision.detector import Detector
from mvpn.vision.pictures import PictureError

GOOD = ["red.png", "blue.png", "sign.png"]
CAPTIONS = st.sampled_from([None, None, "a dog", "a photo of a person", ""])
REGION = st.fixed_dictionaries(
    {"box": st.sampled_from([[2, 2, 30, 30], [9, 5, 40, 44]]), "caption": CAPTIONS}
)
PICTURE = st.fixed_dictionaries(
    {
        "image": st.sampled_from([*GOOD, *GOOD, "broken.png", None]),
        "caption": CAPTIONS,
        "regions": st.none() | st.lists(REGION, max_size=4),
        "relevance": st.sampled_from([None, None, 0.0, 0.4]),
        "writing": st.sampled_from([None, "", "Bo is here", "ANA"]),
    }
)
POST = st.fixed_dictionaries(
    {
        "text": st.lists(st.sampled_from(["we", "saw", "Ana", "Bo", "\nCy"]), max_size=5).map(" ".join)
        | st.just("Cy is " * 30),
        "images": st.lists(PICTURE, max_size=3),
        "context": st.sampled_from([None, "Di is here"]),
    }
)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for name, image in zip(GOOD, (picture(), picture("LOC", size=(48, 96)), sign("Cy")), strict=True):
        image.save(folder / name)
    (folder / "broken.png").write_bytes((folder / "red.png").read_bytes()[:200])
    return folder


@pytest.fixture(
    scope="module", params=[{}, {"region_pooling": "crop", "caption_encoder": "shared"}], ids=["roi", "crop"]
)
def saved(request, build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    build("base", relevance_filter="soft", window=48, ocr_size=96, **request.param).save_pretrained(folder)
    return folder, mvpn.load(folder)


def with_images(posts, change):
    return [
        post | {"images": [p | {"image": p["image"] and change(p["image"])} for p in post["images"]]}
        for post in posts
    ]


def of_entities(results):
    return [
        [(e["entity_group"], " ".join(e["word"].split()), pytest.approx(e["score"], abs=1e-3)) for e in found]
        for found in results
    ]


@torch.no_grad()
def of_batch(model, batch, posts):
    found = model.decode(model(**batch).logits, batch["word_mask"])
    words = [post["text"].split() for post in posts]
    return [
        [(span.type, " ".join(of_post[span.start : span.end]), score) for span, score in spans.items()]
        for of_post, spans in zip(words, found, strict=True)
    ]


@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(drawn=st.lists(POST, min_size=1, max_size=4))
def test_every_route_gives_the_same_entities(saved, pictures, cli, tmp_path_factory, drawn):
    (folder, tagger), scratch = saved, tmp_path_factory.mktemp("run")
    model, processor = tagger.model, tagger.processor
    collate = processor.collator(model.config)
    posts = with_images(drawn, lambda name: str(pictures / name))
    # A broken picture costs only itself. The strict routes get the post without it.
    sound = with_images(drawn, lambda name: str(pictures / name) if name in GOOD else None)
    expected = of_entities(tagger(post) for post in sound)

    assert of_entities(tagger(posts, skip_bad_pictures=True)) == expected
    assert of_entities(tagger(pd.DataFrame(sound), batch_size=1)) == expected
    assert of_entities(tagger([post | {"images": post["images"][::-1]} for post in sound])) == expected
    assert of_entities(result["entities"] for result in tagger(sound, explain=True)) == expected
    request = with_images(sound, lambda path: base64.b64encode(Path(path).read_bytes()).decode())
    assert of_entities(tagger.answer({"inputs": request})) == expected

    assert of_batch(model, processor(sound), posts) == expected
    assert of_batch(model, collate(sound), posts) == expected
    mapped = Dataset.from_list(sound).map(
        processor.precompute, batched=True, batch_size=2, fn_kwargs={"model": model}, new_fingerprint="new"
    )
    assert of_batch(model, collate(list(mapped.with_format("torch"))), posts) == expected
    for _ in ("cold", "warm"):
        assert (
            of_batch(model, collate(FeatureCache(model, processor, scratch).rows(posts).rows), posts)
            == expected
        )

    # More sound pictures, so that the command does not take the broken ones for a wrong folder.
    source = write_rows(
        scratch / "in.jsonl", posts + [{"text": "", "image": str(pictures / "red.png"), "writing": ""}] * 4
    )
    cli("predict", folder, "--input", source, "--output", scratch / "out.jsonl")
    assert of_entities(row["entities"] for row in read_rows(scratch / "out.jsonl"))[:-4] == expected


def roughly(value):
    if isinstance(value, dict):
        return {name: roughly(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(roughly, value))
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


@pytest.fixture(scope="module")
def model_and_export(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    eager(build(use_pixels=False)).save_pretrained(folder / "model")
    export_model(str(folder / "model"), folder / "export")
    return {name: mvpn.load(folder / name) for name in ("model", "export")}


@pytest.mark.parametrize("kind", ["model", "export"])
@settings(max_examples=15)
@given(
    post=POST,
    explain=st.booleans(),
    threshold=st.sampled_from([None, 0.4, 1.0]),
    ignore_labels=st.sampled_from([[], ["PER"]]),
)
def test_every_route_follows_the_options_and_gives_the_same_evidence(
    model_and_export, pictures, kind, post, explain, threshold, ignore_labels
):
    plain = model_and_export[kind]
    options = {"explain": explain, "threshold": threshold, "ignore_labels": ignore_labels}
    preset = mvpn.MVPNPipeline(plain.model, plain.processor, **options)
    [post] = with_images([post], lambda name: str(pictures / name) if name in GOOD else None)
    [sent] = with_images([post], lambda path: base64.b64encode(Path(path).read_bytes()).decode())

    expected = roughly(plain(post, **options))
    assert preset(post) == expected
    assert preset.postprocess(preset.forward(preset.preprocess(post))) == expected
    assert preset.answer({"inputs": sent}) == expected
    assert plain.answer({"inputs": sent, "parameters": options}) == expected
    if explain and kind == "export":
        assert all(entity["attention"] is None for entity in preset.answer({"inputs": sent})["entities"])


@pytest.mark.parametrize("name", ["image_path", "file_name", "Image", "media", "images", "Photo"])
def test_a_picture_is_found_under_the_same_names_on_every_route(cli, trained, tagger, corpus, tmp_path, name):
    paths = [corpus / f"images/test{index}.png" for index in range(2)]
    rows = [{"Text": "we saw Ana", name: str(path)} for path in paths]
    pd.DataFrame(rows).to_csv(tmp_path / "in.csv")
    cli("predict", trained, "--input", tmp_path / "in.csv", "--output", tmp_path / "out.jsonl")
    encoded = [
        row | {name: base64.b64encode(path.read_bytes()).decode()}
        for row, path in zip(rows, paths, strict=True)
    ]
    written = [row["entities"] for row in read_rows(tmp_path / "out.jsonl")]
    for results in (tagger(rows), tagger(pd.DataFrame(rows)), written, tagger.answer({"inputs": encoded})):
        assert [entity["entity_group"] for (entity,) in results] == ["PER", "LOC"]


def test_a_picture_model_says_once_that_it_got_no_picture(trained, said):
    mvpn.load(trained)([{"text": "Ana", "snapshot": "a.png"}] * 3)
    assert len(said) == 1 and "'snapshot'" in said[0]


def test_what_a_model_cannot_use_is_said_once(trained, said):
    mvpn.load(trained)([{"text": "Ana", "image": picture(), "context": "Bo", "writing": "Cy"}] * 3)
    assert len(said) == 2 and "contexts" in said[0] and "words in pictures" in said[1]


def test_a_passing_read_error_leaves_nothing_in_the_cache(build, pictures, tmp_path, monkeypatch):
    tagger, post = build(), {"text": "Ana", "image": str(pictures / "red.png"), "caption": "a dog"}
    collate = tagger.processor.collator(tagger.model.config)

    def has_pixels():
        return "pyramid" in collate([FeatureCache(tagger.model, tagger.processor, tmp_path).rows([post])[0]])

    def failing(*_):
        raise OSError("Stale file handle")

    with monkeypatch.context() as patch:
        patch.setattr("mvpn.vision.pictures._within_memory", failing)
        assert not has_pixels()
    assert has_pixels()


def test_the_cache_is_keyed_by_content_and_settings(build, tmp_path, monkeypatch):
    seen, detect = [], Detector.__call__
    monkeypatch.setattr(
        Detector, "__call__", lambda self, pictures: seen.extend(pictures) or detect(self, pictures)
    )

    def fill(name, **values):
        tagger, post = build(**values), {"text": "Ana", "image": str(tmp_path / name)}
        return FeatureCache(tagger.model, tagger.processor, tmp_path / "cache").rows([post])[0].features[0]

    picture().save(tmp_path / "a.png")
    shutil.copy(tmp_path / "a.png", tmp_path / "b.png")
    first = fill("a.png")
    content = first.read_bytes()
    assert fill("b.png") == first and len(seen) == 1
    first.write_bytes(b"cut short")
    assert fill("a.png").read_bytes() == content and len(seen) == 1
    assert first not in (fill("a.png", region_pooling="crop"), fill("a.png", detector_size=96))
    picture("LOC").save(tmp_path / "a.png")
    assert fill("a.png") != first


def test_a_warm_cache_opens_no_picture(build, pictures, tmp_path, monkeypatch):
    tagger, posts = (
        build("base", relevance_filter="soft"),
        [{"text": "Cy", "image": str(pictures / "sign.png")}],
    )
    cold = FeatureCache(tagger.model, tagger.processor, tmp_path).rows(posts)[0]
    monkeypatch.delattr(decoding, "read_picture")
    assert FeatureCache(tagger.model, tagger.processor, tmp_path).rows(posts)[0] == cold


def test_the_calls_that_transformers_users_try_first(tagger, said):
    red, blue, text = picture(), picture("LOC"), "we saw Ana"
    person, place = tagger({"text": text, "image": red}), tagger({"text": text, "image": blue})
    assert tagger(text, image=red) == tagger(text, images=[red]) == person != place
    assert of_entities(tagger([text, text], image=[red, blue])) == of_entities([person, place])
    assert tagger(text.split(), is_split_into_words=True, image=red) == person
    assert tagger([text.split()], is_split_into_words=True, images=[blue]) == [place]
    assert tagger(text, image=red, threshold=person[0]["score"] + 1e-9) == []
    assert (
        tagger(text, image=red, ignore_labels=["O", "PER"])
        == []
        != tagger(text, image=red, ignore_labels=["O"])
    )
    assert tagger(pd.DataFrame({"text": [None, float("nan")]})) == tagger(pd.Series([None, ""])) == [[], []]

    table = Dataset.from_dict({"text": [text, text, None], "image": [red, blue, None]})
    mapped = table.map(lambda batch: {"entities": tagger(batch)}, batched=True, new_fingerprint="new")
    assert of_entities(mapped["entities"]) == of_entities([person, place, []])
    with pytest.raises(PictureError):
        tagger(text, images=[red, b"broken"])
    assert of_entities([tagger(text, images=[red, b"broken"], skip_bad_pictures=True)]) == of_entities(
        [person]
    )
    assert "broken" in said[-1]
    with pytest.raises(TypeError, match="no 'stride'"):
        tagger(text, stride=3)


def test_a_bare_tokenizers_inputs_get_the_lines_to_change(tagger):
    pieces = tagger.tokenizer("we saw Ana", return_tensors="pt", return_token_type_ids=True)
    with pytest.raises(ValueError, match=r"inputs = processor\(text="):
        tagger.model(**pieces)
    with pytest.raises(ValueError, match=r"data_collator=processor\.collator"):
        tagger.processor.collator(tagger.model.config)([dict(pieces)])


def test_bfloat16_is_the_default_only_where_the_tags_held_and_never_rounds_the_weights(
    trained, tagger, tmp_path, monkeypatch
):
    monkeypatch.setattr("mvpn.modeling_mvpn.precision.has_bfloat16", lambda device: True)
    post, folder = {"text": "we saw Ana", "image": picture()}, shutil.copytree(trained, tmp_path / "model")
    values = json.loads((folder / "config.json").read_text())
    assert not values["bfloat16_holds"]  # Twelve validation entities are too few to tell.
    (folder / "config.json").write_text(json.dumps(values | {"bfloat16_holds": True}))
    quick, (exact,) = mvpn.load(folder), tagger(post)
    assert quick(post) == [pytest.approx(exact, abs=0.02)] and quick(post) != [exact]
    assert mvpn.load(folder, dtype="float32")(post) == [exact]
    assert mvpn.MVPNPipeline(quick.model, processor=quick.processor, dtype=torch.float32)(post) == [exact]
    assert all(weight.dtype == torch.float32 for weight in quick.model.parameters())
    before = quick(post)
    with torch.no_grad():  # The casts that it keeps follow the weights.
        quick.model.fusion.keys_values[0].weight.neg_()
    assert quick(post) != before


@pytest.mark.parametrize("key", ["path", "image"])
def test_a_pictures_own_dict_keeps_all_its_fields(key, pictures, tmp_path):
    row = {"text": "Ana", "images": [{key: str(pictures / "red.png"), "caption": "a dog", "relevance": 0}]}
    (from_file,) = Corpus(write_rows(tmp_path / "a.jsonl", [row])).posts("train", tagged=False)
    for (found,) in (as_post(row).pictures, from_file.pictures):
        assert (found.source, found.caption, found.relevance) == (pictures / "red.png", "a dog", 0)


def test_nulls_blanks_and_lists_as_tables_hold_them(build):
    tagger = build()
    texts = pd.Series(["we saw Ana", None], dtype="string")
    assert of_entities(tagger(texts, image=pd.Series([None, None], dtype="string"))) == of_entities(
        tagger(["we saw Ana", ""])
    )
    post = as_post(
        {"text": "Ana", "images": [b"a", b"b"], "caption": "", "regions": [], "context": ["Bo", None, "Cy"]}
    )
    assert [(p.caption, p.regions) for p in post.pictures] == [("", ())] * 2 and post.context == "Bo\nCy"
    rows = Dataset.from_dict({"tokens": [[], ["Ana"]], "ner_tags": [[], ["B-PER"]]})
    options = {"fn_kwargs": {"model": tagger.model}, "new_fingerprint": "new", "writer_batch_size": 1}
    assert list(rows.map(tagger.processor.precompute, batched=True, batch_size=1, **options)["labels"]) == [
        [],
        [3],
    ]


def test_a_text_only_model_takes_any_value_under_a_pictures_name(build, said):
    tagger = build(variant="bert-crf")
    assert tagger({"text": "we saw Ana", "media": [{"type": "photo"}]}) == tagger("we saw Ana")
    assert len(said) == 1 and said[0].startswith("This model does not use pictures or captions")
