"""What every service process needs: its settings, logs, metrics and health checks."""
