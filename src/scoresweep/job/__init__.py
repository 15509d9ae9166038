"""The nightly job: its file, its baseline, its gates and its folder of outputs."""
