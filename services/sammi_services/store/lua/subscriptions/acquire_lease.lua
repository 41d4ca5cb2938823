-- Acquires a subscription's lease. Returns 1, or 0 if the subscription does not exist or has another holder.
-- KEYS: progress, lease
-- ARGV: holder ID, lease duration in milliseconds
local PROGRESS, LEASE = unpack(KEYS)
local holder = redis.call('GET', LEASE)
if holder and holder ~= ARGV[1] then
  -- Expiry times are absolute, so a backward clock step extends a dead holder's lease by the size of the step.
  if redis.call('PTTL', LEASE) > tonumber(ARGV[2]) then redis.call('PEXPIRE', LEASE, ARGV[2]) end
  return 0
end
if redis.call('EXISTS', PROGRESS) == 0 then return 0 end
redis.call('SET', LEASE, ARGV[1], 'PX', ARGV[2])
return 1
