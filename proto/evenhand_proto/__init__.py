"""Code generated from proto/v1 by `make proto`."""
