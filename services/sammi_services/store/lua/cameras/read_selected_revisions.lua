-- Returns what read_revisions does, for the given cameras only.
-- KEYS: list revision, revisions, one service's removed set
-- ARGV: camera IDs
local revisions, removed, has_removed = {}, {}, redis.call('EXISTS', KEYS[3]) == 1
for _, camera in ipairs(ARGV) do
  local revision = redis.call('HGET', KEYS[2], camera)
  if revision then
    table.insert(revisions, camera)
    table.insert(revisions, revision)
  end
  if has_removed and redis.call('SISMEMBER', KEYS[3], camera) == 1 then table.insert(removed, camera) end
end
return {redis.call('GET', KEYS[1]) or '0', revisions, removed, redis.call('HLEN', KEYS[2])}
