"""From a transcript and an expectation to a verdict. Pure."""
