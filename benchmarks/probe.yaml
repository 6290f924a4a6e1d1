# The paper's variants on the probe, with real pixels. The relevance is supplied (see probe_relevance.py), not CLIP's.
preset: lite
seeds: [1]
group_by: decided_by
corpora:
  probe:
    data: data/probe-relevance
    images: data/probe/images
variants:
  full: {relevance_filter: soft}
  gcap: {variant: gcap, relevance_filter: soft}
  hard: {variant: hard}
  no-filter: {variant: no-filter}
  no-mgvc: {variant: no-mgvc, relevance_filter: soft}
  bert-crf: {variant: bert-crf}
