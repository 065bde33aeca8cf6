"""What `sections` shows: each section of the instruction files, with its price and its rules."""
