-- Renews a worker's lease. Stored expiry times, and the duration in ARGV, are negative for a worker that is leaving.
-- Returns {remaining milliseconds, epoch, camera list revision, server time, 1 if it is to check the assignments}.
-- KEYS: see lease_table, then camera list revision, time of the last lease write
-- ARGV: worker name, lease duration in milliseconds, '1' to delete expired leases
-- Constants: STEP_GRACE_MS, RENEWAL_FRACTION, EXPIRY_SCAN_INTERVAL_MS, CHECK_TIMEOUT_MS
--#include lease_table
local LIST_REVISION, LEASE_TIME = KEYS[6], KEYS[7]
local worker, duration, expire_leases = ARGV[1], tonumber(ARGV[2]), ARGV[3] == '1'
local sign = duration < 0 and -1 or 1

-- Live workers write several times in half a lease. Any other interval is an outage or a clock step, and all leases
-- are shifted by it. Otherwise a forward step would expire them all, and a backward step would extend a dead worker's.
local elapsed = now - (redis.call('GET', LEASE_TIME) or now)
local step = math.min(elapsed, 0) + math.max(elapsed - math.abs(duration) / 2, 0)
if step ~= 0 then
  local leases = redis.call('HGETALL', WORKERS)
  for i = 1, #leases, 2 do
    local expiry = math.abs(leases[i + 1])
    expiry = math.min(expiry + step, math.max(expiry, now + STEP_GRACE_MS))
    redis.call('HSET', WORKERS, leases[i], string.format('%d', tonumber(leases[i + 1]) < 0 and -expiry or expiry))
  end
  redis.call('SET', LEASE_TIME, string.format('%d', now))
end

local expiry = tonumber(redis.call('HGET', WORKERS, worker) or 0)
local has_changed = expiry * sign <= 0
if has_changed or math.abs(expiry) - now < RENEWAL_FRACTION * math.abs(duration) then
  expiry = sign * now + duration
  redis.call('HSET', WORKERS, worker, string.format('%d', expiry))
  redis.call('SET', LEASE_TIME, string.format('%d', now))
end

-- The heartbeats of each interval scan the leases until one of them writes, which takes few of them.
if expire_leases and (elapsed < 0 or elapsed > now % EXPIRY_SCAN_INTERVAL_MS) then
  local leases = redis.call('HGETALL', WORKERS)
  for i = 1, #leases, 2 do
    if math.abs(leases[i + 1]) < now then
      redis.call('HDEL', WORKERS, leases[i])
      has_changed = true
    end
  end
end
local epoch = has_changed and advance_epoch() or redis.call('GET', EPOCH)
local revision = redis.call('GET', LIST_REVISION) or '0'

-- After a change, one worker is told to check. A deadline that is too far ahead is from before a backward clock step.
local state = redis.call('HMGET', STATE, 'checked_epoch', 'checked_revision', 'next_check_at')
local delay = (state[3] or 0) - now
local should_check = (state[1] ~= epoch or state[2] ~= revision) and (delay <= 0 or delay > CHECK_TIMEOUT_MS)
if should_check then redis.call('HSET', STATE, 'next_check_at', string.format('%d', now + CHECK_TIMEOUT_MS)) end
return {math.abs(expiry) - now, epoch, revision, now, should_check and 1 or 0}
