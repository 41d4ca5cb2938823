-- Returns {list revision, every camera's revision, the cameras that await cleanup, the number of cameras}.
-- KEYS: list revision, revisions, one service's removed set
local revision, camera_count = redis.call('GET', KEYS[1]) or '0', redis.call('HLEN', KEYS[2])
return {revision, redis.call('HGETALL', KEYS[2]), redis.call('SMEMBERS', KEYS[3]), camera_count}
