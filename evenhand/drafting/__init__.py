"""Drafting a job from tables. What each column means is decided here, once, and written in the job."""
