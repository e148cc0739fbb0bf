"""What is learned from a study, and the codes, modes and searches that use it."""
