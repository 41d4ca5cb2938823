"""The topics on which the MQTT broker may retain a message from SAMMI, so that obsolete ones can be cleared."""

from collections.abc import Iterable

from sammi_services.store.feed.subscriptions import MQTT, Subscription, get_progress_key

_RETAINED_TOPICS = f"{get_progress_key(MQTT)}:retained"  # set of topics


async def read_retained_topics(subscription: Subscription) -> set[str]:
    """Returns the recorded topics."""
    return {topic.decode() for topic in await subscription.store.durable.call("SMEMBERS", _RETAINED_TOPICS)}


async def add_retained_topics(subscription: Subscription, topics: Iterable[str]) -> None:
    """Records `topics`. Raises LeaseLostError."""
    await subscription.commit(*(("SADD", _RETAINED_TOPICS, topic) for topic in topics))


async def remove_retained_topics(subscription: Subscription, topics: Iterable[str]) -> None:
    """Removes `topics` from the record. Raises LeaseLostError."""
    await subscription.commit(*(("SREM", _RETAINED_TOPICS, topic) for topic in topics))
