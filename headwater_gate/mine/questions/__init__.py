"""Probes that ask about the code at HEAD, and need no test run."""
