"""Injects faults into a real stack, and compares its feed with a reference run."""
