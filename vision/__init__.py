"""Decodes and describes pictures. Shipped as remote code."""
