"""From posts to the rows that the model takes. Shipped as remote code."""
