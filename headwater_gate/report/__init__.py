"""Show the results of a run, or the trend of many, to people and to programs."""
