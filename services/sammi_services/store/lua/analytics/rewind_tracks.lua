-- Lowers every later ID in a stream to the given time. It rewrites the stream, whose IDs cannot be changed.
-- KEYS: tracks
-- ARGV: time in milliseconds
local entries = redis.call('XRANGE', KEYS[1], '-', '+')
if #entries == 0 then return end
-- The key must go on existing: while its slot migrates, Redis rejects commands on a deleted key.
redis.call('XTRIM', KEYS[1], 'MAXLEN', 0)
redis.call('XSETID', KEYS[1], '0-0')
for _, entry in ipairs(entries) do
  local id = tonumber(entry[1]:match('%d+')) < tonumber(ARGV[1]) and entry[1] or ARGV[1] .. '-*'
  redis.call('XADD', KEYS[1], id, unpack(entry[2]))
end
