"""Metrics, simulated and logged yardsticks, simulator fidelity and the rule for what ships."""
