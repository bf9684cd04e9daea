"""Job files, presets, search spaces and schedules. Each setting is declared here, once."""
