"""Lists from a trained run."""
