-- The gates that a message passes. Needs args.rates: for each gate that has a limit,
-- {interval, slack} in ms to space messages out, or {count, period} to count them in a sliding window.
--
-- Uses     clock
local BRAKE_CHATS, BRAKE_MS = 3, 60000
local now = clock.now()
local braking = call("EXISTS", keys.brake) == 1
local pacing = { GATES = { "chat", "group", "broadcast", "global" } }

function pacing.is_cancelled(broadcast)
  return broadcast and call("HGET", keys.broadcast(broadcast), "status") ~= "running"
end

function pacing.applies(gate, chat, broadcast)
  if not args.rates[gate] then return false end
  if gate == "group" then return chat:find("^[-@]") end
  return gate ~= "broadcast" or broadcast or braking
end

-- The key holds the time by which everything permitted so far would have left at the even rate.
local function spaced(key, rate, cost, latest)
  local drained = math.max(tonumber(call("GET", key)) or 0, now)
  local due = math.max(drained - rate.slack, now)
  if due <= latest then
    drained = drained + cost * rate.interval
    call("SET", key, drained, "PX", math.ceil(drained - now) + 1)
  end
  return due
end

-- The key lists when the latest messages left, newest first.
local function counted(key, rate, cost, latest)
  cost = math.min(cost, rate.count)
  local due = math.max((tonumber(call("LINDEX", key, rate.count - cost)) or 0) + rate.period, now)
  if due <= latest then
    for _ = 1, cost do call("LPUSH", key, due) end
    call("LTRIM", key, 0, rate.count - 1)
    call("PEXPIRE", key, math.ceil(due - now + rate.period))
  end
  return due
end

-- When the gate next lets `cost` messages through. Takes the permit if that is no later than `latest`.
function pacing.permit(gate, chat, cost, latest)
  local rate = args.rates[gate]
  -- A chat's own limit is on calls. Only a group's and the bot's are known to count an album by its items.
  if gate == "chat" then cost = 1 end
  local key = keys.rate(gate, (gate == "chat" or gate == "group") and chat)
  return (rate.interval and spaced or counted)(key, rate, cost, latest)
end

-- A 429 does not name its scope. Several chats at once mean that it is the whole bot.
function pacing.note_flood(chat)
  call("SADD", keys.floods, chat)
  call("PEXPIRE", keys.floods, 1000, "NX")
  if call("SCARD", keys.floods) < BRAKE_CHATS then return end
  local was_on = call("SET", keys.brake, "429s from several chats", "PX", BRAKE_MS, "GET")
  if not was_on then call("SET", keys.rate("broadcast"), now + 1000, "PX", 1000) end
  braking = true
end

return pacing
