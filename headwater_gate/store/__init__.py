"""Runs and the ledger on disk."""
