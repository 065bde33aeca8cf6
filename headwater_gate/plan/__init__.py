"""Work out which trials a tier would run, what they would cost, and whether they may start."""
