import io
import json
import os
import shutil
import struct
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from support import tiny
from support.tiny import picture

from mvpn.inputs.checks import local_source
from mvpn.training.cache import FeatureCache
from mvpn.vision import decoding, workers
from mvpn.vision.detector import Detection
from mvpn.vision.object_captions import caption_box, caption_objects, is_composed
from mvpn.vision.pictures import PictureError, read_picture
from mvpn.vision.pixels import square
from mvpn.vision.relevance import RelevanceScorer
from mvpn.vision.unrelated_posts import UNRELATED_POSTS

UPRIGHT = Image.new("RGB", (64, 32), (200, 200, 200))
UPRIGHT.paste((40, 40, 40), (0, 0, 16, 16))
GREY = np.asarray(UPRIGHT.convert("L"))


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def turned(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(UPRIGHT.transpose(Image.Transpose.ROTATE_90), kind, exif=exif)


SOURCES = {
    **{f"turned {kind}": turned(kind) for kind in ("JPEG", "PNG", "WEBP", "TIFF")},
    "palette": saved(UPRIGHT.quantize(), "PNG"),
    "grey": saved(UPRIGHT.convert("L"), "JPEG"),
    "cmyk": saved(UPRIGHT.convert("CMYK"), "JPEG"),
    "16-bit": saved(Image.fromarray(GREY.astype(np.uint16) * 257), "PNG"),
    "animation": saved(UPRIGHT, "GIF", save_all=True, append_images=[Image.new("RGB", (64, 32))]),
    "image": UPRIGHT,
    "array": np.asarray(UPRIGHT),
    "floats": GREY / 255,
    "tensor": torch.tensor(np.asarray(UPRIGHT)).permute(2, 0, 1),
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_picture_comes_out_as_a_person_sees_it(name):
    found = read_picture(local_source(SOURCES[name]), 224)
    assert found.size == (64, 32)
    assert np.abs(np.asarray(found.image, dtype=int) - np.asarray(UPRIGHT)).mean() < 3


def test_transparency_is_white_whatever_the_extension(tmp_path):
    (tmp_path / "a.jpg").write_bytes(saved(Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "PNG"))
    assert read_picture(tmp_path / "a.jpg").image.getpixel((0, 0)) == (255, 255, 255)


def test_a_large_jpeg_is_decoded_small_and_keeps_its_coordinates():
    found = read_picture(saved(UPRIGHT.resize((2048, 1024)), "JPEG"), 224)
    assert found.image.size == (512, 256) and found.fractions([0, 0, 1024, 1024]) == [0, 0, 0.5, 1]


@pytest.mark.parametrize("size", [(1, 1), (5000, 2), (10, 4000)])
def test_extreme_shapes_pass_through_every_part(build, heavy_parts, size):
    post = {"text": "Ana", "image": Image.new("RGB", size, "red")}
    result = build("paper", use_writing=True, **heavy_parts)(post, explain=True)
    assert 0 <= result["relevance"] <= 1 and result["writing"] == ""


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("nowhere.jpg", "nowhere.jpg is missing"),
        (b"<html>", "broken"),
        (saved(picture(size=(256, 256)), "JPEG")[:900], "broken"),
        (b"P6 20000 20000 255 ", "limit"),
        (7, "not int"),
    ],
    ids=["missing", "html", "cut", "huge", "number"],
)
def test_a_bad_picture_in_a_single_call_is_an_error(tagger, source, message):
    with pytest.raises(PictureError, match=message):
        tagger({"text": "Ana", "image": source})


def test_a_direct_call_fetches_from_a_private_address_only_if_it_is_allowed(cli, trained, tagger, tmp_path):
    picture().save(tmp_path / "a.png")
    expected = tagger("we saw Ana", image=tmp_path / "a.png")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.png"
        try:
            with pytest.raises(PictureError, match="not a public address"):
                tagger(pd.DataFrame({"text": ["we saw Ana"], "image_url": [url]}))
            assert tagger("we saw Ana", image=url, allow_hosts=["127.0.0.1"]) == expected
            shown = cli("predict", trained, "--text=we saw Ana", "--image", url, "--allow-host=127.0.0.1")
            assert json.loads(shown) == expected
        finally:
            server.shutdown()


def test_a_malformed_exif_tag_costs_nothing():
    """The orientation is sound. The next tag, a page number, has text in place of its numbers."""
    tags = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0) + struct.pack("<HHI4s", 0x0129, 2, 4, b"abc\0")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    found = read_picture(saved(UPRIGHT.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif), 224)
    assert np.abs(np.asarray(found.image, dtype=int) - np.asarray(UPRIGHT)).mean() < 3


@pytest.mark.parametrize("mode", ["RGB", "P", "LA"])
def test_a_long_thin_picture_is_kept_small(mode):
    tall = Image.new("RGB", (600, 30_000), "white")
    tall.paste("black", (0, 15_000, 600, 30_000))
    found = read_picture(saved(tall.convert(mode), "PNG", compress_level=1), 480)
    assert found.size == tall.size and found.image.width * found.image.height <= 8_000_000
    assert [found.image.getpixel((9, row))[0] for row in (0, found.image.height - 1)] == [255, 0]


def test_a_chat_template_that_writes_the_opening_token_gets_no_second(build, parts_folder, tmp_path):
    """As Gemma 3's does. The stand-in's tokenizer is given an opening token to add."""
    chat = shutil.copytree(parts_folder / "chat", tmp_path / "chat")
    template = chat / "chat_template.jinja"
    template.write_text("{{ bos_token }}" + template.read_text())
    settings = json.loads((chat / "tokenizer_config.json").read_text())
    (chat / "tokenizer_config.json").write_text(json.dumps(settings | {"bos_token": "[CLS]"}))
    captioner = build(captioner=str(chat)).processor.scenes.captioner
    _, processor = captioner.loaded()
    ids = captioner._question(processor, [picture()])["input_ids"][0].tolist()
    assert ids.count(processor.tokenizer.bos_token_id) == 1


def test_another_ocr_version_is_named_and_gets_its_own_cache(build, tmp_path, monkeypatch, said):
    tagger, posts = build("base"), [{"text": "Cy", "image": tiny.sign("Bo is here")}]

    def readings():
        FeatureCache(tagger.model, tagger.processor, tmp_path).rows(posts)
        return sum('"text": "Bo is here"' in path.read_text() for path in tmp_path.rglob("*.json"))

    assert readings() == readings() == 1
    tagger.processor.scenes.unload()
    monkeypatch.setattr("mvpn.vision.ocr.version", lambda _: "99.0")
    assert readings() == 2 and "99.0 may read" in said[-1]


def test_captions_from_detections():
    found = [
        Detection("person", [0, 0, 20, 32]),
        Detection("person", [1, 1, 2, 2]),
        Detection("apple", [9, 9, 11, 11]),
    ]
    assert caption_objects(found) == "a photo of two people and an apple"
    assert caption_box([0, 0, 21, 32], read_picture(UPRIGHT), found) == "a large person on the left"
    assert is_composed(caption_objects(found)) and is_composed("a small dining table in the middle")
    assert not is_composed("a photo of a man who holds a cup") and not is_composed("a dog")


def test_a_chat_model_captions_each_picture_whole_and_as_if_alone(build, parts_folder):
    tagger = build(captioner=str(parts_folder / "chat"), use_dense_captions=False)
    posts = [{"text": "Ana", "image": picture(size=size)} for size in ((64, 48), (48, 200))]
    model, tiles = tagger.processor.scenes.captioner.loaded()[0], []
    model.model.vision_model.embeddings.register_forward_hook(lambda _, __, output: tiles.append(len(output)))
    captions = [result["caption"] for result in tagger(posts, explain=True)]
    assert tiles == [2] and all(captions) and not any("we saw" in caption for caption in captions)
    assert captions == [tagger(post, explain=True)["caption"] for post in posts]


def test_a_captioner_that_cannot_work_is_refused_before_any_picture(
    cli, parts, parts_folder, corpus, tmp_path
):
    broken = shutil.copytree(parts_folder / "chat", tmp_path / "chat")
    (broken / "chat_template.jinja").write_text("no place for a picture")
    flags = [*tiny.flags(parts), "--preset=lite", "--captioner", broken, "--cache-dir", tmp_path / "cache"]
    assert "cannot caption" in cli("train", corpus, "--output-dir", tmp_path / "out", *flags, status=1)
    assert not (tmp_path / "cache").exists()


def test_relevance_has_one_scale_under_any_model_and_depends_on_the_post_alone(parts_folder):
    texts, pictures = ["we saw Ana", "a dog", "Bo"], [read_picture(picture(seed=seed)) for seed in range(3)]
    usual, narrow = (RelevanceScorer(str(parts_folder / "clip"), scale="standard") for _ in range(2))
    # Another model's cosines: ten times closer together, and around another value.
    read = narrow._read
    narrow._read = lambda texts: read(texts) / 10 - 0.3
    texts, pictures = [*texts, *UNRELATED_POSTS], [*pictures, *[pictures[0]] * len(UNRELATED_POSTS)]
    scores = usual(texts, pictures)
    assert narrow(texts, pictures) == pytest.approx(scores, abs=0.01)
    assert 0 < sum(score > 0.2 for score in scores[3:]) < 0.3 * len(UNRELATED_POSTS)
    assert [usual([t], [p])[0] for t, p in zip(texts, pictures, strict=True)] == pytest.approx(
        scores, abs=0.01
    )


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has the workers.")
def test_workers_decode_as_threads_do(monkeypatch):
    sources = [
        *(saved(picture(seed=seed, size=(40 + 8 * seed, 48)), "JPEG") for seed in range(20)),
        b"broken",
    ]
    plan, cpu = decoding.Plan(32, (partial(square, 32),), keeps_image=False), torch.device("cpu")
    expected = decoding.start_decoding(sources, plan, cpu)()
    monkeypatch.setattr(decoding, "PICTURES_WORTH_STARTING_WORKERS", 1)
    monkeypatch.setattr(workers, "MIN_SHARED_MEMORY", 1)
    monkeypatch.setattr(decoding, "send", lambda values, _: values)
    *found, broken = decoding.start_decoding(sources, plan, torch.device("cuda"))()
    assert isinstance(broken, PictureError) and not os.listdir(workers.workers(start=False).folder)
    workers.stop_workers()
    for first, second in zip(found, expected, strict=False):
        assert first.size == second.size and first.views[32, 32].equal(second.views[32, 32])


def test_parts_load_only_for_what_is_not_supplied(build, tmp_path):
    tagger = build(captioner=str(tmp_path), clip=str(tmp_path), relevance_filter="soft")
    post = {"text": "Ana", "image": picture(), "caption": "a dog", "regions": [], "relevance": 0.3}
    assert tagger(post, explain=True)["caption"] == "a dog"
    for field, role in (("caption", "captioner"), ("relevance", "clip")):
        with pytest.raises(OSError, match=rf"(?s)Cannot load the {role}.*--preset lite"):
            tagger(post | {field: None})
