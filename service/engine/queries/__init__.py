"""Questions about series. None of them writes."""
