"""The ``default`` preset of ``Segmenter``, which learns from tags. docs/default.md explains it."""
