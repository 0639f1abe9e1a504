-- Remove one series. Returns 0 if there was none.
-- KEYS: the first four of commit.lua; a sorted set for each rank; the series' hash. ARGV: its id.
local id = ARGV[1]
local found = redis.call('UNLINK', KEYS[#KEYS]) + redis.call('ZREM', KEYS[1], id)
redis.call('HDEL', KEYS[2], id)
redis.call('ZREM', KEYS[4], (redis.call('HGET', KEYS[3], id) or '') .. '\0' .. id)
redis.call('HDEL', KEYS[3], id)
for rank = 5, #KEYS - 1 do
  redis.call('ZREM', KEYS[rank], id)
end
return found
