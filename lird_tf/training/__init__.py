"""A training run: its folder, its stages, its loop and its report."""
