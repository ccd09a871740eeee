"""Metrics, baselines, simulator fidelity and the rule for what ships."""
