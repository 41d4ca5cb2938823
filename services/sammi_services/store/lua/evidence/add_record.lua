-- Indexes a new record and schedules its snapshots. Returns 1, or 0 if the camera has MAX_PENDING pending records.
-- KEYS and ARGV: see evidence_record, then the record, its time in milliseconds and its size in bytes
-- Constants: MAX_PENDING
--#include clock
--#include evidence_record
if redis.call('HEXISTS', RECORDS, id) == 1 then return 1 end
if redis.call('SCARD', PENDING) >= MAX_PENDING then return 0 end
insert_record(ARGV[3], ARGV[4], ARGV[5])
schedule_task(DUE_PICTURES, now)
return 1
