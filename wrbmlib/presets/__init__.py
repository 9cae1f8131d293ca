"""Presets join features and a model into something that maps photos to masks."""
