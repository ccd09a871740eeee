"""From a file of events to sessions, states and lists. Nothing here needs TensorFlow."""
