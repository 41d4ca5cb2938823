"""Analytics: counts over time, heat maps and finished tracks, all written in a camera's fenced commit."""
