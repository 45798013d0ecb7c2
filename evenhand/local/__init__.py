"""The networked system on loopback, for one person who holds every file."""
