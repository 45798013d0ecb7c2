"""Training a scorecard under differential privacy, in which every sum is clipped and noisy."""
