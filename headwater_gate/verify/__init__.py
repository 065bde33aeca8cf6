"""Environments, test runners and the verifier."""
