"""What the default policy knows of a customer beyond the last few items."""
