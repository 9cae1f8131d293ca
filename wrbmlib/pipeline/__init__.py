"""What the notebooks need: running a stage, its settings, its scores and its figures."""
