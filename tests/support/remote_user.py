"""What a Hub user does, in a process that cannot import `mvpn`. Run by test_hub.py; prints JSON.

python remote_user.py WORK_DIR EXAMPLES_DIR PICTURE TRAINING_ROWS MODEL...
"""

import base64
import json
import runpy
import sys
from pathlib import Path

sys.modules["mvpn"] = None

import transformers as tf  # noqa: E402
from huggingface_hub import snapshot_download  # noqa: E402

work, examples, picture, rows, *sources = sys.argv[1:]
TEXT, TRUST = "we saw Ana", {"trust_remote_code": True}


def example(name, *arguments):
    sys.argv = [name, *arguments]
    runpy.run_path(f"{examples}/{name}.py")


def use(source):
    inputs = tf.AutoProcessor.from_pretrained(source, **TRUST)(text=TEXT, images=picture, return_tensors="pt")
    models = [
        kind.from_pretrained(source, **TRUST) for kind in (tf.AutoModel, tf.AutoModelForTokenClassification)
    ]
    assert all(type(model).__module__.startswith("transformers_modules") for model in models)
    return {
        "labels": tf.AutoConfig.from_pretrained(source, **TRUST).labels,
        "logits": [model(**inputs).logits.tolist() for model in models],
        "in_pictures": tf.pipeline("ner", model=source, in_pictures=True, **TRUST)(
            {"images": [picture, {"writing": TEXT}]}, threshold=0
        ),
        "by_task": [tf.pipeline(task, model=source, **TRUST)(TEXT) for task in (None, "ner")],
        "entities": tf.pipeline("token-classification", model=source, **TRUST)(
            {"text": TEXT, "image": picture}
        ),
    }


results = {source: use(source) for source in sources}
example("tag_post", sources[-1], TEXT, picture)
example("finetune_trainer", sources[-1], rows, f"{work}/tuned")
checkpoint = str(next(Path(work, "tuned").glob("checkpoint-*")))
example("publish", checkpoint, "user/tuned")
results |= {"checkpoint": use(checkpoint), "republished": use("user/tuned")}

folder = snapshot_download(sources[-1], local_dir=f"{work}/endpoint")
handler = runpy.run_path(f"{folder}/handler.py")["EndpointHandler"](folder)
encoded = base64.b64encode(Path(picture).read_bytes()).decode()
results["endpoint"] = [handler({"inputs": TEXT}), handler({"inputs": {"text": TEXT, "image": encoded}})]
print(json.dumps(results))
