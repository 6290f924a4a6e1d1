# Whether a detector and the captions that are composed from it earn their time, on validation.
preset: base
seeds: [1, 2]
split: validation
group_by: decided_by
corpora:
  posters: data/posters
variants:
  base: {}
  detections: {captioner: detections}
