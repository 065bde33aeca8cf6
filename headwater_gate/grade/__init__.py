"""Turn a transcript and a probe into a verdict. Nothing here reads a file or the clock."""
