"""Builds the files that an agent starts with, and finds what the agent changed."""
