"""Whether a probe can be solved from its prompt, and only by solving it."""
