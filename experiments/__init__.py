"""Scripts that measure the product and write the figures in docs/."""
