"""Illumination compensation. A change is applied to occluded modes too, so that mode ages are preserved."""
