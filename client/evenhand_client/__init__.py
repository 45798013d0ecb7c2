"""The site and the community: the only services that read records."""
