"""Public and generated datasets. A new one is an entry in ``download.SOURCES`` and one reader."""
