"""`mvpn label`: a chat model as the labeller."""
