"""Find faults in the instruction files without running an agent. Start at checks.py."""
