"""The planner: need from generators, and grants from need."""
