"""A community: it holds its residents, and releases only a generator of people like them."""
