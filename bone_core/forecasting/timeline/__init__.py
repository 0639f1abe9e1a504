"""Time: the grid of steps, and what the calendar says of each."""
