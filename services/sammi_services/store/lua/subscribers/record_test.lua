-- Stores the outcome of a test message. Returns 1, or 0 if the subscriber does not exist.
-- KEYS: see subscriber
-- ARGV: subscriber ID, the error or '' if the message was delivered, Unix time in seconds
--#include subscriber
local id, error_message, now = unpack(ARGV)
if redis.call('HEXISTS', RECORDS, id) == 0 then return 0 end
if error_message == '' then
  redis.call('HSET', PROGRESS, 'last_outcome', 'delivered')
else
  redis.call('HSET', PROGRESS, 'last_outcome', 'failed', 'error', error_message, 'error_at', now)
end
return 1
