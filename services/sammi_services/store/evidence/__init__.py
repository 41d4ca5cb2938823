"""Evidence records, their index, and the frames that are pinned for them."""
