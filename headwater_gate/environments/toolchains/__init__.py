"""How each language's dependencies are installed once and shared with every trial."""
