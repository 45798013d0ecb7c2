"""Training from a user's side: job files, local runs, run folders and predictions."""
