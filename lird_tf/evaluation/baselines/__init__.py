"""What LIRD is compared with. Each baseline yields its settings, as policies, for tuning."""
