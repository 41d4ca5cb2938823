-- Indexes a completed record. Returns 1, or 0 if its ID is already indexed.
-- KEYS and ARGV: see evidence_record, then the record, its time in milliseconds and its size in bytes
--#include evidence_record
if redis.call('HEXISTS', RECORDS, id) == 1 then return 0 end
insert_record(ARGV[3], ARGV[4], ARGV[5])
return 1
