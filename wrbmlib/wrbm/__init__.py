"""The weakly supervised RBM of Li et al. (2015). docs/wrbm.md maps each equation to its function."""
