-- Replaces a record. Returns 1, or 0 if the stored record is not the expected one.
-- KEYS and ARGV: see evidence_record, then as unpacked below; `next_task` is 'same', 'clip' or 'none'
--#include clock
--#include evidence_record
local expected_record, record, added_bytes, next_task, clip_delay_ms = unpack(ARGV, 3)
if redis.call('HGET', RECORDS, id) ~= expected_record then return 0 end
write_record(record)
add_usage(added_bytes)
if next_task ~= 'same' then cancel_tasks() end
if next_task == 'clip' then schedule_task(DUE_CLIP, now + clip_delay_ms) end
return 1
