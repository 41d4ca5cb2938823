-- Names the keys and first arguments of the scripts that change one evidence record, and defines their functions.
-- ARGV: camera ID, subject
local RECORDS, TIMES, SIZES, TOTAL, DUE_PICTURES, DUE_CLIP, ATTEMPT_COUNTS, CAMERA_TIMES, PENDING, HOLDS =
  unpack(KEYS)
local camera, subject = ARGV[1], ARGV[2]
local id = camera .. '/' .. subject

-- `bytes` may be negative.
local function add_usage(bytes)
  redis.call('INCRBY', TOTAL, bytes)
  if tonumber(redis.call('ZINCRBY', SIZES, bytes, camera)) <= 0 then redis.call('ZREM', SIZES, camera) end
end

local function write_record(record)
  redis.call('HSET', RECORDS, id, record)
  redis.call(string.find(record, '"hold":{', 1, true) and 'SADD' or 'SREM', HOLDS, id)
end

local function insert_record(record, time, bytes)
  write_record(record)
  redis.call('ZADD', TIMES, time, id)
  redis.call('ZADD', CAMERA_TIMES, time, subject)
  add_usage(bytes)
end

local function schedule_task(due_key, due_at)
  redis.call('ZADD', due_key, string.format('%d', due_at), id)
  redis.call('SADD', PENDING, subject)
end

local function cancel_tasks()
  redis.call('ZREM', DUE_PICTURES, id)
  redis.call('ZREM', DUE_CLIP, id)
  redis.call('HDEL', ATTEMPT_COUNTS, id)
  redis.call('SREM', PENDING, subject)
end
