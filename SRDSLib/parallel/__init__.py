"""Running one function over many cases."""
