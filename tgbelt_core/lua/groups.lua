-- What a consumer group knows.
local groups = {}

-- The id of the last entry that it has delivered, or nil if there is no such group.
function groups.last_delivered(stream, group)
  for _, flat in ipairs(redis.pcall("XINFO", "GROUPS", stream)) do
    local info = to_map(flat)
    if info.name == group then return info["last-delivered-id"] end
  end
end

return groups
