"""Our own models, which put the ideas of both papers on a pre-trained backbone."""
