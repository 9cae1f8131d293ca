"""Public and generated datasets. A new one is an entry in ``table.DATASETS`` and one reader."""
