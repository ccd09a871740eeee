"""The Simulator and the response models behind it."""
