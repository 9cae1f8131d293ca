"""Correcting a model with a brush, in a notebook."""
