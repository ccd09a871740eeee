"""The run folder: its log, stages, checkpoints and saved policy."""
