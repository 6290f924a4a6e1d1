"""The options, results and requests of the pipeline. Shipped as remote code."""
