"""Saved models as Hub repositories: code export, model card, endpoint. Shipped as remote code."""
