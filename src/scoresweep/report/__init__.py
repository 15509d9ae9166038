"""Presentation: the terminal, the notebook and the HTML report. Nothing is estimated here."""
