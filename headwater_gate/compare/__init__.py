"""From the verdicts of two arms to a decision. Pure."""
