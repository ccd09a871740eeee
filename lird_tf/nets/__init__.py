"""Graph builders: layers, target networks, list selection and skip-gram."""
