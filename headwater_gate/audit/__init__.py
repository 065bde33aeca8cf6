"""Faults in the corpus that show without running an agent."""
