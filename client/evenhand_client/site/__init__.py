"""A site: it trains and counts on its own records, and sends only secret shares."""
