# What each part adds on the posters, from base with regions and composed captions; and two other parts.
preset: base
seeds: [1]
group_by: decided_by
settings:
  captioner: detections
corpora:
  posters: data/posters
variants:
  lite: {preset: lite}
  no-captions: {variant: no-mgvc}
  no-pixels: {use_pixels: false}
  text-only: {variant: bert-crf}
  modernbert: {text_encoder: answerdotai/ModernBERT-base}
  siglip: {backbone: google/siglip-base-patch16-224}
