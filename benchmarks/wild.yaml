# The paper's table on real pixels, with cheap regions and captions and relevance by SigLIP.
# Each row is compared with the first.
preset: base
seeds: [1, 2, 3]
corpora:
  wild: data/wild
settings:
  captioner: detections
  clip: timm/ViT-B-16-SigLIP
  use_writing: false  # The paper's model reads no words in a picture.
  use_picture_entities: false
variants:
  text-only: {variant: bert-crf}
  mvpn: {relevance_filter: soft}
  gcap: {variant: gcap, relevance_filter: soft}
  hard: {variant: hard}
  no-filter: {variant: no-filter}
  no-mgvc: {variant: no-mgvc, relevance_filter: soft}
  smolvlm-captions: {variant: gcap, relevance_filter: soft, captioner: HuggingFaceTB/SmolVLM-256M-Instruct}
  siglip-backbone: {relevance_filter: soft, backbone: google/siglip-base-patch16-224}
