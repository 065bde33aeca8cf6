"""Grade the conversations that agent CLIs have saved on this machine by the project's rules."""
