"""Fair decisions between organisations that cannot pool their records."""
