-- The belt's time, in ms: Redis's, except that it never goes back.
--
-- When Redis's clock steps back, the belt's goes on from where it was, and is that much ahead from then on.
-- Entry ids and the expiry of keys are by Redis's own time, which is `clock.redis()`.
local STEP = 1000
local clock, redis_time, now = {}, nil, nil

function clock.redis()
  if not redis_time then
    local seconds, micros = unpack(call("TIME"))
    redis_time = seconds * 1000 + math.floor(micros / 1000)
  end
  return redis_time
end

local function stored()
  local ahead, latest = unpack(call("HMGET", keys.clock, "ahead", "latest"))
  return tonumber(ahead) or 0, tonumber(latest) or 0
end

function clock.now()
  if not now then
    local ahead, latest = stored()
    now = math.max(clock.redis() + ahead, latest)
  end
  return now
end

-- Every beat does this, so the time stands still after a step for no longer than a beat.
function clock.keep()
  local ahead = clock.now() - clock.redis()
  -- These expire within a minute, and would now last as much longer as the step was.
  if ahead - stored() > STEP then call("DEL", keys.floods, keys.brake, keys.hold) end
  call("HSET", keys.clock, "ahead", ahead, "latest", clock.now())
end

return clock
