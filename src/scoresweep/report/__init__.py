"""Results for people to read: the terminal, notebooks, HTML, Markdown and JUnit.

A view (`views/`) turns a command's JSON document into sections of text (`layout`) and into charts
(`charts/`). Each medium draws those. Nothing is estimated here.
"""
