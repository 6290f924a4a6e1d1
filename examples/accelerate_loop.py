"""A plain Accelerate loop over any corpus that MVPN reads, with the feature cache.

accelerate launch examples/accelerate_loop.py MODEL DATA OUT
"""

import sys

import torch
from accelerate import Accelerator

from mvpn import MVPNForTokenClassification, MVPNProcessor
from mvpn.corpora.corpus import Corpus
from mvpn.training.cache import FeatureCache

source, data, output_dir = sys.argv[1:]
accelerator = Accelerator()
processor = MVPNProcessor.from_pretrained(source)
model = MVPNForTokenClassification.from_pretrained(source).to(accelerator.device)

rows = FeatureCache(model, processor).rows(Corpus(data).dataset("train"))
loader = torch.utils.data.DataLoader(rows, 16, shuffle=True, collate_fn=processor.collator(model.config))
model, optimizer, loader = accelerator.prepare(model, torch.optim.AdamW(model.parameter_groups()), loader)

model.train()
for epoch in range(2):
    for batch in loader:
        loss = model(**batch).loss
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    accelerator.print(f"epoch {epoch + 1}: last loss {loss.item():.3f}")

accelerator.unwrap_model(model).save_pretrained(output_dir, accelerator.is_main_process, processor=processor)
accelerator.end_training()
