"""What LIRD is compared with. Each baseline yields its settings, as Players, for tuning."""
