-- Appends a chunk to the archive, and deletes its results from their stream. It fails, and changes nothing, if the
-- archive already has the chunk's ID.
-- KEYS: results, archive
-- ARGV: as unpacked below
-- Constants: TTL_SECONDS
local RESULTS, ARCHIVE = unpack(KEYS)
local chunk_id, chunk, min_chunk_id, min_result_id = unpack(ARGV)
redis.call('XADD', ARCHIVE, chunk_id, 'chunk', chunk)
redis.call('XTRIM', ARCHIVE, 'MINID', min_chunk_id)
redis.call('EXPIRE', ARCHIVE, TTL_SECONDS)
redis.call('XTRIM', RESULTS, 'MINID', min_result_id)
