"""What the slice and 3D views show."""
