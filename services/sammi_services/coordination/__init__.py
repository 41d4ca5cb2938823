"""Leases, camera assignment, stream consumption and checkpointing for the workers that own cameras."""
