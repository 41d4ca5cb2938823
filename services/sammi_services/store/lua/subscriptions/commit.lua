-- Renews a subscription's lease and runs commands. Returns 1, or 0 if the caller does not hold the lease.
-- KEYS: progress, lease, then the other keys of the commands
-- ARGV: holder ID, lease duration in milliseconds, JSON array of commands
local LEASE = KEYS[2]
if redis.call('GET', LEASE) ~= ARGV[1] then return 0 end
redis.call('PEXPIRE', LEASE, ARGV[2])
for _, command in ipairs(cjson.decode(ARGV[3])) do redis.call(unpack(command)) end
return 1
