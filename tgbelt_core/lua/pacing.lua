-- The gates that a message passes, in order. Needs args.rates: for each gate that has a limit,
-- {interval, slack} in ms to space messages out, or {count, period} to count them in a sliding window.
local GATES = { "chat", "group", "broadcast", "global" }
local now = clock()
local braking = call("EXISTS", PREFIX .. "brake") == 1

local function is_cancelled(broadcast)
  return broadcast and call("HGET", PREFIX .. "broadcast:" .. broadcast, "status") ~= "running"
end

local function gate_applies(gate, chat, broadcast)
  if not args.rates[gate] then return false end
  if gate == "group" then return chat:find("^[-@]") end
  return gate ~= "broadcast" or broadcast or braking
end

-- When the gate next lets `cost` messages through. Takes the permit if that is no later than `latest`.
local function permit(gate, chat, cost, latest)
  local rate = args.rates[gate]
  local key = PREFIX .. "rate:" .. gate .. ((gate == "chat" or gate == "group") and ":" .. chat or "")
  local due
  if rate.interval then
    -- The key holds the time by which everything permitted so far would have left at the even rate.
    local drained = math.max(tonumber(call("GET", key)) or 0, now)
    due = math.max(drained - rate.slack, now)
    if due <= latest then
      drained = drained + cost * rate.interval
      call("SET", key, drained, "PX", math.ceil(drained - now) + 1)
    end
  else
    -- The key lists when the latest messages left, newest first.
    cost = math.min(cost, rate.count)
    due = math.max((tonumber(call("LINDEX", key, rate.count - cost)) or 0) + rate.period, now)
    if due <= latest then
      for _ = 1, cost do call("LPUSH", key, due) end
      call("LTRIM", key, 0, rate.count - 1)
      call("PEXPIRE", key, math.ceil(due - now + rate.period))
    end
  end
  return due
end
