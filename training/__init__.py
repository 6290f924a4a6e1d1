"""Recipes, the feature cache, the Trainer, scoring and experiments."""
