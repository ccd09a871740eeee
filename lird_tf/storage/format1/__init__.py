"""Opens run folders of format 1, which hold weights but no graph. Nothing else uses the networks that are kept here."""
