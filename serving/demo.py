"""A Gradio page for trying a model. It imports nothing of MVPN, so it is also a Space's whole `app.py`."""

import base64
import io
import json
from html import escape
from pathlib import Path
from typing import Any

try:
    import gradio as gr
except ImportError as error:
    raise ImportError('The demo needs the demo extra: pip install ".[demo]"') from error

REGION_COLOURS = ("#d9480f", "#1864ab", "#2b8a3e", "#862e9c")
MAX_CHARACTERS = 5000
CSS = """
.tagged { font-size: 1.1em; line-height: 2.1; white-space: pre-wrap; overflow-wrap: anywhere; }
.tagged mark { padding: 3px 6px; border-radius: 6px; color: #111; }
.tagged mark small { color: #333; }
.scene { position: relative; display: inline-block; }
.scene img { display: block; max-height: 320px; margin: 0; }
.scene span { position: absolute; border: 3px solid; font-weight: bold; text-shadow: 0 0 3px #fff; }
.gates td, .gates th { padding: 3px !important; text-align: center; font-size: 12px; white-space: nowrap; }
"""


def entities_html(text: str, entities: list[dict[str, Any]], types: list[str]) -> str:
    parts, done = [], 0
    for entity in entities:
        hue = 360 * types.index(entity["entity_group"]) // len(types) + 40
        parts += [
            escape(text[done : entity["start"]]),
            f'<mark style="background: hsl({hue} 85% 85%)">{escape(entity["word"])} ',
            f"<small>{escape(entity['entity_group'])} {entity['score']:.2f}</small></mark>",
        ]
        done = entity["end"]
    return f'<div class="tagged">{"".join(parts)}{escape(text[done:])}</div>'


def scene_html(picture: Any, result: dict[str, Any]) -> str:
    """The picture with its regions, then the captions, the relevance and where attention went."""
    drawing, notes = "", []
    if result["caption"]:
        notes.append(f"Caption: {escape(result['caption'])}")
    for index, region in enumerate(result["regions"]):
        colour = REGION_COLOURS[index % len(REGION_COLOURS)]
        notes.append(f'<b style="color: {colour}">Region {index + 1}</b> {escape(region["caption"] or "")}')
        if picture is not None and region["box"]:
            x0, y0, x1, y1 = picture.fractions(region["box"])
            place = f"left: {x0:.1%}; top: {y0:.1%}; width: {x1 - x0:.1%}; height: {y1 - y0:.1%}"
            drawing += f'<span style="{place}; color: {colour}; border-color: {colour}">{index + 1}</span>'
    relevance = result["relevance"]
    notes.append("Relevance: " + ("not scored" if relevance is None else f"{relevance:.2f}"))
    notes += [
        f"{escape(entity['word'])}: most attended region is {entity['attended_region'] + 1}"
        for entity in result["entities"]
        if entity["attended_region"] is not None
    ]
    if picture is not None:
        image, buffer = picture.image.copy(), io.BytesIO()
        image.thumbnail((640, 640))
        image.save(buffer, "JPEG", quality=85)
        source = f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
        drawing = f'<div class="scene"><img alt="The picture and its regions" src="{source}">{drawing}</div>'
    return f"{drawing}<ul>{''.join(f'<li>{note}</li>' for note in notes)}</ul>"


def gates_html(gates: list[list[list[float]]] | None) -> str:
    """The whole picture's gate weights, by layer and ResNet stage."""
    if gates is None:
        return "<p>No pixels reached the gate.</p>"
    rows = ["<th>Layer</th>" + "".join(f"<th>{layer + 1}</th>" for layer in range(len(gates)))]
    for stage, weights in enumerate(zip(*(layer[0] for layer in gates), strict=True), 1):
        cells = (f'<td style="background: rgb(40 130 230 / {w:.2f})">{w:.2f}</td>' for w in weights)
        rows.append(f"<th>Stage {stage}</th>{''.join(cells)}")
    return f'<table class="gates">{"".join(f"<tr>{row}</tr>" for row in rows)}</table>'


def explain_post(tagger: Any, text: str, image: str | None, caption: str) -> tuple[str, str, str, str]:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"The text has {len(text):,} characters; this page takes {MAX_CHARACTERS:,}.")
    source = image and Path(image).read_bytes()
    picture = tagger.processor.scenes.open([{"image": source, "regions": None}])[0]["image"]
    result = tagger({"text": text, "image": picture, "caption": caption.strip() or None}, explain=True)
    types = sorted({label[2:] for label in tagger.model.config.labels} - {""})
    return (
        entities_html(text, result["entities"], types),
        entities_html(text, result["entities_without_picture"], types),
        scene_html(picture, result),
        gates_html(result["gates"]),
    )


def build_demo(tagger: Any) -> Any:
    def answer(text: str | None, image: str | None, caption: str | None) -> tuple[str, ...]:
        try:
            return explain_post(tagger, text or "", image, caption or "")
        except (ValueError, OSError) as error:
            raise gr.Error(escape(str(error)), print_exception=False) from error

    def panel(title: str, name: str) -> Any:
        with gr.Column():
            gr.Markdown(f"### {title}")
            return gr.HTML(elem_id=name, padding=False)

    with gr.Blocks(title="MVPN", analytics_enabled=False, delete_cache=(600, 600)) as page:
        gr.Markdown(f"# MVPN: named entities from text and picture\n{tagger.model.config.layout.summary()}")
        with gr.Row():
            with gr.Column():
                text = gr.Textbox(label="Text", lines=2, placeholder="Mickey is home")
                caption = gr.Textbox(label="Caption (optional; used as given)")
                button = gr.Button("Tag", variant="primary")
            image = gr.Image(
                label="Picture", type="filepath", image_mode=None, sources=["upload"], height=230
            )
        with gr.Row():
            outputs = [panel("With the picture", "with"), panel("Without the picture", "without")]
        with gr.Row():
            outputs += [panel("Regions and captions", "scene"), panel("Gate weights of the picture", "gates")]
        gr.on([button.click, text.submit], answer, [text, image, caption], outputs, api_name="tag")
    return page


def serve(tagger: Any, host: str | None = "127.0.0.1", port: int | None = 7860) -> None:
    theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])
    options = {"theme": theme, "css": CSS, "max_file_size": "50mb", "share": False}
    build_demo(tagger).launch(server_name=host, server_port=port, **options)


if __name__ == "__main__":  # On a Space, whose environment gives the address to listen on.
    from transformers import pipeline

    model = json.loads(Path(__file__).with_name("model.json").read_text())
    serve(pipeline("token-classification", trust_remote_code=True, **model), None, None)
