-- Move timers that are due into their lanes' input streams.
--
-- A timer's data stays until its outcome is committed, so that its generation can be checked in its turn.
--
-- Returns  milliseconds until the next is due, or nil if there is none or a reshard is under way
-- Resend   safe: a timer leaves the schedule as it fires
local TIMERS = PREFIX .. "timers"
local partitions = tonumber(call("HGET", META, "partitions"))
if not partitions or call("EXISTS", PREFIX .. "hold") == 1 then return nil end

local now, bytes = clock(), 0
for _, name in ipairs(call("ZRANGE", TIMERS, "-inf", now, "BYSCORE", "LIMIT", 0, 256)) do
  local timer = call("HGET", PREFIX .. "timers:data", name)
  call("ZREM", TIMERS, name)
  if timer then
    local lane, timer_name = name:match("^(%S*) (.*)$")
    local generation, crc, payload = timer:match("^(%S+) (%d+) (.*)$")
    call("XADD", PREFIX .. "in:" .. crc % partitions, "*",
      "lane", lane, "kind", "timer", "timer", timer_name, "generation", generation, "update", payload)
    bytes = bytes + #payload
    if bytes > 2 * 1024 * 1024 then break end
  end
end
local due = call("ZRANGE", TIMERS, 0, 0, "WITHSCORES")[2]
return due and math.max(due - now, 0)
