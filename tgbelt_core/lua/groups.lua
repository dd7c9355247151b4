-- The id of the last entry that a consumer group has delivered, or nil if there is no such group.
local function last_delivered(stream, group)
  for _, flat in ipairs(redis.pcall("XINFO", "GROUPS", stream)) do
    local info = to_map(flat)
    if info.name == group then return info["last-delivered-id"] end
  end
end
