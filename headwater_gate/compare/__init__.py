"""Turn the verdicts of two arms into a decision. Nothing here reads a file or the clock."""
