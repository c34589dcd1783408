"""What the report's tables hold, whatever their format."""
