-- Appends an audit entry, unless an equal one was appended within DEDUPLICATION_SECONDS. Returns 1 if it did, or 0.
-- KEYS: the audit log, the entry's marker
-- ARGV: the record
-- Constants: DEDUPLICATION_SECONDS
local AUDIT, MARKER = unpack(KEYS)
if redis.call('EXISTS', MARKER) == 1 then return 0 end
redis.call('XADD', AUDIT, '*', 'record', ARGV[1])
redis.call('SET', MARKER, '', 'EX', DEDUPLICATION_SECONDS)
return 1
