"""What sites or communities share when a large local run puts several in one process."""

import threading

COMPUTING = threading.Lock()
"""Held while one of them works. Otherwise each NumPy call would hand Python's lock to another."""
