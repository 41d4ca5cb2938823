"""Stationary candidates: abandoned and removed objects, stopped vehicles and fallen people."""
