"""How each agent CLI is started, and what its log says."""
