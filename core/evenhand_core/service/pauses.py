"""How long a job waits for a fault of storage, such as a full disk, to pass."""

RETRY_SECONDS = 1
FAULT_SECONDS = 30
"""After this the job stops, so that the next one can run."""
SUBMIT_AGAIN = "Once that is settled, submit the job again to resume it."
