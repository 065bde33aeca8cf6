"""What a tier would run and cost, and why it must not."""
