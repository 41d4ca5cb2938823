-- Deletes a camera and queues it for cleanup. Returns 1, 0 if it does not exist, or nil if the revision is stale.
-- KEYS and ARGV: see camera_edit, then the history record for the audit log (optional)
--#include camera_edit
if revision == '0' then return 0 end
if is_stale then return false end
redis.call('HDEL', CAMERAS, camera)
redis.call('HDEL', REVISIONS, camera)
redis.call('HDEL', PUSH_TOKENS, camera)
redis.call('DEL', HISTORY)
if ARGV[3] ~= '' then append_audit_entry('camera.deleted', ARGV[3]) end
for i = 8, #KEYS do redis.call('SADD', KEYS[i], camera) end
advance_counter(LIST_REVISION)
return 1
