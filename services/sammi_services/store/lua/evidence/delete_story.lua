-- Deletes a staged story, unless a later version has replaced it. Returns 1 if it was deleted.
-- KEYS: staged stories
-- ARGV: subject, the expected story
if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then return 0 end
return redis.call('HDEL', KEYS[1], ARGV[1])
