-- Move timers that are due into their lanes' input streams.
--
-- Handling a timer frees its memory, but takes more at first. So a full Redis has only a few on their way.
--
-- Args     is_full
-- Returns  milliseconds until the next is due, or nil if there is none or a reshard is under way
-- Resend   safe: a timer leaves the schedule as it fires
-- Uses     partitions, timers, clock, window
local MAX_TIMERS, MAX_BYTES = 256, 2 * 1024 * 1024
local WHEN_FULL, POLL = 64, 50
if not partitions.count or partitions.held() then return nil end

local now, bytes = clock.now(), 0
local unfinished = window.unfinished(keys.firing)
local most = args.is_full and math.max(WHEN_FULL - unfinished, 0) or MAX_TIMERS
for _, scheduled in ipairs(call("ZRANGE", keys.timers, "-inf", now, "BYSCORE", "LIMIT", 0, most)) do
  local fields, lane_hash = timers.pop(scheduled)
  if fields then
    local stream = keys.inputs(partitions.of(lane_hash))
    local id = call("XADD", stream, "*", unpack(fields))
    if args.is_full then window.add(keys.firing, stream, id) end
    bytes = bytes + entry_size(fields)
    if bytes > MAX_BYTES then break end
  end
end
local due = call("ZRANGE", keys.timers, 0, 0, "WITHSCORES")[2]
return due and math.max(due - now, args.is_full and POLL or 0)
