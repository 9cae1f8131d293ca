"""The ``default`` preset of ``ForegroundSegmenter``. docs/foreground.md explains it."""
