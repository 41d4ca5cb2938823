"""Evidence files, shared by the API and the jobs service."""
