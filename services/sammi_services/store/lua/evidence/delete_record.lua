-- Deletes a record. Returns 1, or 0 if the stored record is not the expected one.
-- KEYS and ARGV: see evidence_record, then the expected record and its negated size in bytes
--#include evidence_record
if redis.call('HGET', RECORDS, id) ~= ARGV[3] then return 0 end
redis.call('HDEL', RECORDS, id)
redis.call('ZREM', TIMES, id)
redis.call('ZREM', CAMERA_TIMES, subject)
cancel_tasks()
add_usage(ARGV[4])
return 1
