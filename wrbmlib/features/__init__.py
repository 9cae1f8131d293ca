"""From a photo to regions and features, and from coarse scores back to pixels."""
