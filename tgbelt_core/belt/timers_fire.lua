-- Move timers that are due into their lanes' input streams.
--
-- Returns  milliseconds until the next is due, or nil if there is none or a reshard is under way
-- Resend   safe: a timer leaves the schedule as it fires
-- Uses     partitions, timers
local MAX_TIMERS, MAX_BYTES = 256, 2 * 1024 * 1024
if not partitions.count or partitions.held() then return nil end

local now, bytes = clock(), 0
for _, scheduled in ipairs(call("ZRANGE", keys.timers, "-inf", now, "BYSCORE", "LIMIT", 0, MAX_TIMERS)) do
  local fields, lane_hash = timers.pop(scheduled)
  if fields then
    call("XADD", keys.inputs(partitions.of(lane_hash)), "*", unpack(fields))
    bytes = bytes + entry_size(fields)
    if bytes > MAX_BYTES then break end
  end
end
local due = call("ZRANGE", keys.timers, 0, 0, "WITHSCORES")[2]
return due and math.max(due - now, 0)
