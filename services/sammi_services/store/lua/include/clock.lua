-- Defines `now`, the server's Unix time in milliseconds, and `advance_counter`.
local server_time = redis.call('TIME')
local now = server_time[1] * 1000 + math.floor(server_time[2] / 1000)

-- Increments the counter at `key` and returns it. Its value is at least `now`, so it increases even after Redis has
-- restarted with older data or none.
local function advance_counter(key)
  local value = string.format('%d', math.max(now, (redis.call('GET', key) or 0) + 1))
  redis.call('SET', key, value)
  return value
end
