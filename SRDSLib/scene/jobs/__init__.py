"""Long work, in a child process that never imports Slicer."""
