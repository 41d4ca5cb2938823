"""Creation and deletion of evidence files."""
