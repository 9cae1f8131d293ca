"""The experiments that the notebooks run and show."""
