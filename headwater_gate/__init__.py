"""Measure whether a repository's instructions for coding agents help."""
