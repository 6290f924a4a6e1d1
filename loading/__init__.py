"""`mvpn.load`: saved models, exports and stock token classifiers as pipelines."""
