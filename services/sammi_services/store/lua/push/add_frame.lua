-- Adds a frame to an inbox, and returns 1, or 0 if the inbox is full. It removes only frames that have timed out.
-- KEYS: the inbox
-- ARGV: its capacity in frames, the timeout in seconds, the request ID, the JPEG
--#include clock
redis.call('XTRIM', KEYS[1], 'MINID', string.format('%d', now - 1000 * ARGV[2]))
if redis.call('XLEN', KEYS[1]) >= tonumber(ARGV[1]) then return 0 end
redis.call('XADD', KEYS[1], '*', 'jpeg', ARGV[4], 'request', ARGV[3])
redis.call('EXPIRE', KEYS[1], ARGV[2])
return 1
