-- Which partition a lane has. Python supplies the lane's hash (entries.py), since Lua has no crc32.
local partitions = {}

-- Nil until the belt has been opened.
partitions.count = tonumber(call("HGET", keys.meta, "partitions"))

function partitions.of(lane_hash) return ("%d"):format(lane_hash % partitions.count) end

-- Whether a reshard is holding new work off.
function partitions.held() return call("EXISTS", keys.hold) == 1 end

return partitions
