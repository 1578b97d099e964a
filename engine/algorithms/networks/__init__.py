"""Networks from rotated principal components, for `activations`."""
