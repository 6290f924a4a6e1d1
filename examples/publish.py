"""Publish a model as a private Hub repository. Log in first, with `hf auth login`.

python examples/publish.py MODEL your-name/your-model
"""

import sys

from transformers import AutoModel

source, repo_id = sys.argv[1:]
model = AutoModel.from_pretrained(source, trust_remote_code=True)
print(model.push_to_hub(repo_id, private=True).commit_url)
