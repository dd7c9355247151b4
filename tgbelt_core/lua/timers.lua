-- A timer is a place in the schedule, and "<generation> <lane hash> <JSON>" beside it under the same name.
--
-- The generation names the commit that set it. The data stays after the timer fires, so that its input can
-- tell in its turn whether it has been replaced or cancelled meanwhile.
local timers = {}

local function full_name(lane, name) return (lane or "") .. " " .. (name or "") end

function timers.set(lane, name, due, generation, lane_hash, payload)
  call("ZADD", keys.timers, due, full_name(lane, name))
  call("HSET", keys.timer_data, full_name(lane, name), generation .. " " .. lane_hash .. " " .. payload)
end

function timers.cancel(lane, name)
  call("ZREM", keys.timers, full_name(lane, name))
  call("HDEL", keys.timer_data, full_name(lane, name))
end

-- Take one off the schedule. Gives the fields of its input and its lane's hash, or nil if it has no data.
function timers.pop(scheduled)
  call("ZREM", keys.timers, scheduled)
  local data = call("HGET", keys.timer_data, scheduled)
  if not data then return nil end
  local lane, name = scheduled:match("^(%S*) (.*)$")
  local generation, lane_hash, payload = data:match("^(%S+) (%d+) (.*)$")
  return { "lane", lane, "kind", "timer", "timer", name, "generation", generation, "update", payload }, lane_hash
end

function timers.is_current(input)
  local data = call("HGET", keys.timer_data, full_name(input.lane, input.timer))
  return data and data:match("%S+") == input.generation
end

-- Its input has ended.
function timers.finish(input)
  if timers.is_current(input) then call("HDEL", keys.timer_data, full_name(input.lane, input.timer)) end
end

return timers
