"""A second model's opinion on the rules that no check can see. It is advice and decides nothing."""
