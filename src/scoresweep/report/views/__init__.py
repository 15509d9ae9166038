"""What each kind of result shows, in any medium.

Each command has a file with its `View`. `checks`, `rows` and `operating_point` hold the sections
that they share.
"""
