"""Settings, errors and the plain values that every package shares."""
