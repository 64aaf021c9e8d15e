"""A module for each model, whose dict `WORKLOADS` names its workloads."""
