-- Top each broadcast up to a window of outputs, and close those that have ended.
--
-- Args     window
-- Returns  how many broadcasts are under way
-- Resend   safe: a chat leaves the list as its output is added
local KEEP_SECONDS = 30 * 24 * 3600
local ACTIVE = PREFIX .. "broadcasts"
local ids = call("SMEMBERS", ACTIVE)
local partitions = tonumber(call("HGET", META, "partitions"))
if not partitions or call("EXISTS", PREFIX .. "hold") == 1 then return #ids end

for _, id in ipairs(ids) do
  local key = PREFIX .. "broadcast:" .. id
  local chats, window = key .. ":chats", key .. ":window"
  for _, place in ipairs(call("SMEMBERS", window)) do
    local p, out = place:match("(%S+) (%S+)")
    if not entry_at(PREFIX .. "out:" .. p, out) then call("SREM", window, place) end
  end

  local broadcast = call("HMGET", key, "status", "effect")
  local room = args.window - call("SCARD", window)
  if broadcast[1] == "running" and room > 0 then
    local left = call("LLEN", chats)
    for i, chat in ipairs(call("LPOP", chats, room) or {}) do
      local p = (left - i) % partitions
      local out = call("XADD", PREFIX .. "out:" .. p, "*", "lane", "broadcast:" .. id .. ":" .. chat,
        "kind", "broadcast", "broadcast", id, "part", "outcome",
        "effects", broadcast[2] .. (chat:find("^@") and '"' .. chat .. '"' or chat) .. "}}]")
      call("SADD", window, p .. " " .. out)
    end
  end

  if call("SCARD", window) == 0 then
    if broadcast[1] == "running" then call("HSET", key, "status", "finished") end
    call("HSET", key, "ended", clock())
    call("HDEL", key, "effect")
    call("UNLINK", chats)
    call("EXPIRE", key, KEEP_SECONDS)
    call("EXPIRE", key .. ":unreached", KEEP_SECONDS)
    call("SREM", ACTIVE, id)
  end
end
return #ids
