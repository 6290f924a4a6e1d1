"""Tag a post. Needs only the model's requirements.txt.

python examples/tag_post.py MODEL "Mickey is home" dog.jpg
"""

import sys

from transformers import pipeline

model, text, picture = sys.argv[1:]
tagger = pipeline("token-classification", model=model, trust_remote_code=True)
for entity in tagger({"text": text, "image": picture}):
    print(f"{entity['word']}\t{entity['entity_group']}\t{entity['score']:.2f}")
