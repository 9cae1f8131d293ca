"""Tables and figures. Nothing here changes a result, so an edit here repeats no training."""
