"""From a point forecast to its distribution."""
