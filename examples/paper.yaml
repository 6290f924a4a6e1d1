# The paper's tables. It needs the corpora with their pictures, and a GPU:
#   mvpn experiment examples/paper.yaml --output-dir runs/paper
preset: paper
seeds: [1, 2, 3]
keep_models: false
corpora:
  twitter2015:
    data: data/twitter2015
    images: data/twitter2015_images
    label_map: OTHER=MISC
  twitter2017:
    data: data/twitter2017
    images: data/twitter2017_images
  # The paper's figure is on the 6,312 / 755 / 757 split. Scores on another split are not comparable.
  wikidiverse:
    data: data/wikidiverse
    images: data/wikidiverse_images
    drop_bad_spans: true
variants: [full, gcap, hard, no-filter, no-mgvc, bert-crf]
cross_domain:
  - [twitter2015, twitter2017]
  - [twitter2017, twitter2015]
