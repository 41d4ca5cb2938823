-- Names the keys of every subscriber script.
-- KEYS: records, then the subscriber's progress, lease, failures, replay queue and camera cursors
local RECORDS, PROGRESS, FAILURES, REPLAYS = KEYS[1], KEYS[2], KEYS[4], KEYS[5]

-- Makes the dispatcher reload the subscriber and retry without delay.
local function reset_backoff()
  redis.call('HINCRBY', PROGRESS, 'revision', 1)
  redis.call('HSET', PROGRESS, 'retry_at', 0, 'throttled_until', 0)
end
