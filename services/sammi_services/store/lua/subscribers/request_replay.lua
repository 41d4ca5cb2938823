-- Queues failed events for redelivery. Returns how many of the cursors are in the failure list.
-- KEYS: see subscriber
-- ARGV: cursors
--#include subscriber
local count = 0
for _, cursor in ipairs(ARGV) do
  if redis.call('HEXISTS', FAILURES, cursor) == 1 then
    -- Zero padding makes the lexicographic order that of the feed.
    redis.call('ZADD', REPLAYS, 0, string.format('%015d-%015d', cursor:match('(%d+)-(%d+)')))
    count = count + 1
  end
end
if count > 0 then reset_backoff() end
return count
