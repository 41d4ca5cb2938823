-- Adds or replaces a camera. Returns {revision, creation time}, or nil if the expected revision is stale.
-- KEYS and ARGV: see camera_edit, then the record, the config baseline and the history record (both optional)
--#include camera_edit
if is_stale then return false end
local record, baseline, change = ARGV[3], ARGV[4], ARGV[5]
if baseline ~= '' then redis.call('HSET', APPLIED, camera, baseline) end
if change ~= '' then append_audit_entry(revision == '0' and 'camera.created' or 'camera.changed', change) end
if revision == '0' then created_at = string.format('%d', now) end
revision = advance_counter(LIST_REVISION)
redis.call('HSET', CAMERAS, camera, record)
redis.call('HSET', REVISIONS, camera, revision .. ' ' .. created_at)
if change ~= '' then
  redis.call('LPUSH', HISTORY, string.format('%s %d ', revision, now) .. change)
  redis.call('LTRIM', HISTORY, 0, MAX_CHANGES - 1)
end
return {revision, created_at}
