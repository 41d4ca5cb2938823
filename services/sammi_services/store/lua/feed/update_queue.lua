-- Adds each alarm to the queue if it is unreviewed, and otherwise removes it.
-- KEYS: see feed
-- ARGV: for each alarm: its episode field, and the cursor of its start
--#include feed
for i = 1, #ARGV, 2 do update_alarm_queue(ARGV[i], ARGV[i + 1]) end
