-- Compare-and-set some series of one bucket. Gives 1 for each whose write is in place, and 0 where
-- another came first.
-- KEYS: the bucket's index of ids; its labels; each series' station; its pairs of station and
-- series, sorted; each series' hash; then the sorted sets of the ranks in which a score changes.
-- ARGV: the plan; then for each series the expected revision, the new one, and the values to put.
-- The plan is one JSON argument because the client's cost is by the argument.
local plan = cjson.decode(ARGV[1])
local done, at = {}, 2
for n, write in ipairs(plan) do
  local id, label, station, scores, put, drop = unpack(write)
  local key, expected, revision = KEYS[4 + n], ARGV[at], ARGV[at + 1]
  local current = redis.pcall('HGET', key, 'revision') or ''
  -- Finding the new revision means that this very write was sent twice. Repeating it is harmless.
  done[n] = (current == expected or current == revision) and 1 or 0
  if done[n] == 1 then
    -- Out of memory, Redis refuses a script's first write and no later one: all or nothing.
    local fields = { 'revision', revision }
    for i, field in ipairs(put) do
      if #fields >= 1000 then -- Lua unpacks only so many
        redis.call('HSET', key, unpack(fields))
        fields = {}
      end
      fields[#fields + 1] = field
      fields[#fields + 1] = ARGV[at + 1 + i]
    end
    redis.call('HSET', key, unpack(fields))
    for first = 1, #drop, 1000 do
      redis.call('HDEL', key, unpack(drop, first, math.min(first + 999, #drop)))
    end
    if label ~= cjson.null then
      redis.call('ZADD', KEYS[1], 0, id)
      redis.call('HSET', KEYS[2], id, label)
    end
    if station ~= cjson.null then
      redis.call('ZREM', KEYS[4], (redis.call('HGET', KEYS[3], id) or '') .. '\0' .. id)
      redis.call('HDEL', KEYS[3], id)
      if station ~= '' then
        redis.call('HSET', KEYS[3], id, station)
        redis.call('ZADD', KEYS[4], 0, station .. '\0' .. id)
      end
    end
    for _, score in ipairs(scores) do
      redis.call('ZADD', KEYS[score[1]], score[2], id)
    end
  end
  at = at + 2 + #put
end
return done
