"""Platforms' own exports. Each module maps one platform's objects onto `shape.PlatformPost`."""
