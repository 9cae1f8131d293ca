"""The masked RBM of Heess, Le Roux and Winn (2011). docs/masked-rbm.md maps each equation to its function."""
