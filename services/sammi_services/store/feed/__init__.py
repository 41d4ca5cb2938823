"""The event feed: appending, queries, retention, alarms and subscriptions."""
