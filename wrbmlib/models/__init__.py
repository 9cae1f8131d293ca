"""Models: they take arrays and know nothing of files, the pipeline or plots."""
