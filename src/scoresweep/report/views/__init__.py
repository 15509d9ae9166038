"""What each kind of result shows, in order, in any medium."""
