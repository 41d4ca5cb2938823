-- Queues for cleanup each of the given cameras that is not in the camera list.
-- KEYS: cameras, list revision, then each service's removed set
-- ARGV: camera IDs
--#include clock
local has_changed = false
for _, camera in ipairs(ARGV) do
  if redis.call('HEXISTS', KEYS[1], camera) == 0 then
    for i = 3, #KEYS do redis.call('SADD', KEYS[i], camera) end
    has_changed = true
  end
end
if has_changed then advance_counter(KEYS[2]) end
