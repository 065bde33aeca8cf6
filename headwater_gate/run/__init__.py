"""Carry out a plan within its budget."""
