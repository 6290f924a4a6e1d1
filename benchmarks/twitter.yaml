# The Twitter runs of docs/results.md. They use a caption of each picture, and no pixels.
preset: lite
seeds: [1, 2, 3]
corpora:
  twitter2015: &twitter2015
    data: data/twitter2015
    captions: data/twitter2015/captions.jsonl
    label_map: OTHER=MISC
  twitter2017: &twitter2017
    data: data/twitter2017
    captions: data/twitter2017/captions.jsonl
  # The notes are outside knowledge: ChatGPT wrote them.
  twitter2015-notes: {<<: *twitter2015, captions: data/twitter2015/notes.jsonl}
  twitter2017-notes: {<<: *twitter2017, captions: data/twitter2017/notes.jsonl}
  # The other corpus's training tweets, as tagged by this corpus's large model of seed 1.
  twitter2015-taught: {<<: *twitter2015, also: data/taught-twitter2015.jsonl}
  twitter2017-taught: {<<: *twitter2017, also: data/taught-twitter2017.jsonl}
variants:
  lite: {}
  large: {preset: large, use_global_caption: true}
  large-no-captions: {preset: large}
  student: {agreement: 1.0}
  text-only: {variant: bert-crf}
  lite-bert: {text_encoder: google-bert/bert-base-cased}
  text-only-bert: {variant: bert-crf, text_encoder: google-bert/bert-base-cased}
cross_domain:
  - [twitter2017, twitter2015]
  - [twitter2015, twitter2017]
