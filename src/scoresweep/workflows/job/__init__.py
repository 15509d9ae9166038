"""Run a job file: evaluate, gate against a baseline, and write a folder."""
