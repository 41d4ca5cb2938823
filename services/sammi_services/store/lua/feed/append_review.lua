-- Appends an entry to an episode's review history. Unless it is a dismissal, it also updates the current review and the
-- alarm queue, and appends the review event to the feed.
-- Returns 1, 0 if the event has expired, -1 if the history would exceed MAX_HISTORY_BYTES, or -2 if the episode was
-- required to be unreviewed and is not.
-- KEYS: see feed, then the review event's indexes
-- ARGV: event ID, episode field, history entry, new review ('' for none), review event, its time in milliseconds,
--       the cursor of the episode's start if it is an alarm (otherwise ''), '1' to require an unreviewed episode
-- Constants: HISTORY_SUFFIX, MAX_HISTORY_BYTES, REVIEW_PHASE
--#include feed_append
local event_id, episode, line, review, text, event_time, alarm_cursor, requires_unreviewed = unpack(ARGV)
-- Reviews are deleted with their episode's last event, so one written later would never be deleted.
if redis.call('HEXISTS', IDS, event_id) == 0 and redis.call('HEXISTS', OPEN, episode) == 0 then return 0 end

local current_review, history = unpack(redis.call('HMGET', REVIEWS, episode, episode .. HISTORY_SUFFIX))
local action = cjson.decode(line).action
if requires_unreviewed == '1' and current_review then return -2 end
if action == 'withdrawn' and not current_review then return 1 end
-- A review that was stored without a history becomes the first entry.
history = history or current_review
if history and #history + #line > MAX_HISTORY_BYTES then return -1 end
redis.call('HSET', REVIEWS, episode .. HISTORY_SUFFIX, history and history .. '\n' .. line or line)
if action == 'dismissed' then return 1 end

if review == '' then redis.call('HDEL', REVIEWS, episode) else redis.call('HSET', REVIEWS, episode, review) end
if alarm_cursor ~= '' then update_alarm_queue(episode, alarm_cursor) end
local data = cjson.decode(text).data
append_entry(data.camera, data.type, REVIEW_PHASE, text, tonumber(event_time), now)
return 1
