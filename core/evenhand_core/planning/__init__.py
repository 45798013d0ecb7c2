"""What the planner and the communities share: the job, its variables and the generator format."""
