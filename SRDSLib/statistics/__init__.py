"""Statistics of corresponding shapes."""
