"""What is kept in a saved scene, and in files."""
