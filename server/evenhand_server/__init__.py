"""The coordinator and the trustee: secure sums, and the training methods built on them."""
