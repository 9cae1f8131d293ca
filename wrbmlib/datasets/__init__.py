"""Public and generated datasets behind one interface."""
