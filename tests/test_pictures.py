import io
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import torch
from PIL import Image
from tiny import picture

from mvpn.vision.captioners import caption_box, caption_objects
from mvpn.vision.pictures import PictureError, read_picture
from mvpn.vision.regions import Detection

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
    found = read_picture(SOURCES[name], 224)
    assert found.size == (64, 32)
    assert np.abs(np.asarray(found.image, dtype=int) - np.asarray(UPRIGHT)).mean() < 3


def test_transparency_is_white_whatever_the_extension(tmp_path):
    (tmp_path / "a.jpg").write_bytes(saved(Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "PNG"))
    assert read_picture(tmp_path / "a.jpg").image.getpixel((0, 0)) == (255, 255, 255)


def test_a_large_jpeg_is_decoded_small_and_keeps_its_coordinates():
    found = read_picture(saved(UPRIGHT.resize((2048, 1024)), "JPEG"), 224)
    assert found.image.size == (512, 256) and found.fractions([0, 0, 1024, 1024]) == [0, 0, 0.5, 1]


@pytest.mark.parametrize("size", [(1, 1), (5000, 2), (2, 5000)])
def test_extreme_shapes_pass_through_every_part(build, heavy_parts, size):
    post = {"text": "Ana", "image": Image.new("RGB", size, "red")}
    assert 0 <= build("paper", **heavy_parts)(post, explain=True)["relevance"] <= 1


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


def test_a_direct_call_fetches_a_url(tagger, tmp_path):
    picture().save(tmp_path / "a.png")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        found = tagger({"text": "we saw Ana", "image": f"http://127.0.0.1:{server.server_port}/a.png"})
        server.shutdown()
    assert found == tagger({"text": "we saw Ana", "image": tmp_path / "a.png"})


def test_captions_from_detections():
    found = [
        Detection("person", [0, 0, 20, 32]),
        Detection("person", [1, 1, 2, 2]),
        Detection("apple", [9, 9, 11, 11]),
    ]
    assert caption_objects(found) == "a photo of two people and an apple"
    assert caption_box([0, 0, 21, 32], read_picture(UPRIGHT), found) == "a large person on the left"


def test_parts_load_only_for_what_is_not_supplied(build, tmp_path):
    tagger = build("base", captioner=str(tmp_path), clip=str(tmp_path))
    post = {"text": "Ana", "image": picture(), "caption": "a dog", "regions": [], "relevance": 0.3}
    assert tagger(post, explain=True)["caption"] == "a dog"
    for field, role in (("caption", "captioner"), ("relevance", "clip")):
        with pytest.raises(OSError, match=rf"(?s)Cannot load the {role}.*--preset lite"):
            tagger(post | {field: None})
