"""Read the conversations that agent CLIs save on their users' machines."""
