"""Where agents and tests run, and what they can reach from there."""
