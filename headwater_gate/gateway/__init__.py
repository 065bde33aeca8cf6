"""Forward an agent's requests to its model, add the key, and meter what they cost."""
