-- Replaces a subscriber's record. Returns 1, or 0 if the stored record is not the expected one.
-- KEYS: see subscriber
-- ARGV: subscriber ID, expected record, new record, '1' if the URL has changed
--#include subscriber
local id, expected_record, record, has_new_url = unpack(ARGV)
if redis.call('HGET', RECORDS, id) ~= expected_record then return 0 end
redis.call('HSET', RECORDS, id, record)
reset_backoff()
if has_new_url == '1' then redis.call('HSET', PROGRESS, 'last_outcome', 'untried', 'tries', 0) end
return 1
