"""Files and frames become events. Nothing here knows of learning."""
