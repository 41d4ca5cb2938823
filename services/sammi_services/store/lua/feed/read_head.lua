-- Returns the cursor of the last event that was appended.
-- KEYS: see feed
--#include feed
return read_head()
