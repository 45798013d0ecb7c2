"""What the planner and the communities share: the job, the income grid and the generator format."""
