"""What a series holds, field by field."""
