"""Run the trials of a plan within its budget. Start reading at `trial.py`."""
