"""A finished policy: its own graph and weights, which evaluation, `Recommender` and the export all run."""
