# The Twitter runs of docs/results.md. They use a caption of each picture, and no pixels.
preset: lite
seeds: [1, 2, 3]
settings:
  bf16: true # Leave it out on a CPU without bfloat16 instructions.
corpora:
  twitter2017:
    data: data/twitter2017
    captions: data/twitter2017/captions.jsonl
  twitter2015:
    data: data/twitter2015
    captions: data/twitter2015/captions.jsonl
    label_map: OTHER=MISC
variants:
  lite: {}
  text-only: {variant: bert-crf}
  lite-bert: {text_encoder: google-bert/bert-base-cased}
  text-only-bert: {variant: bert-crf, text_encoder: google-bert/bert-base-cased}
cross_domain:
  - [twitter2017, twitter2015]
  - [twitter2015, twitter2017]
