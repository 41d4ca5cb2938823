-- Names the keys and arguments of a camera edit, and reads the camera's revision, which is '0' if it does not exist.
-- KEYS: cameras, revisions, list revision, applied baselines, push tokens, history, audit log, then each service's
--   removed set
-- ARGV: camera ID, expected revision ('' accepts any)
--#include clock
local CAMERAS, REVISIONS, LIST_REVISION, APPLIED, PUSH_TOKENS, HISTORY, AUDIT = unpack(KEYS, 1, 7)
local camera, expected_revision = ARGV[1], ARGV[2]
local revision, created_at = string.match(redis.call('HGET', REVISIONS, camera) or '0 0', '(%d+) (%d+)')
local is_stale = expected_revision ~= '' and expected_revision ~= revision
-- `change` is a record of the settings history.
local function append_audit_entry(action, change)
  redis.call('XADD', AUDIT, '*', 'action', action, 'camera', camera, 'change', change)
end
