-- Top each broadcast up to a window of outputs, and close those that have ended.
--
-- Args     window
-- Returns  how many broadcasts are under way
-- Resend   safe: a chat leaves the list as its output is added
-- Uses     partitions
local KEEP_SECONDS = 30 * 24 * 3600
local ids = call("SMEMBERS", keys.broadcasts)
if not partitions.count or partitions.held() then return #ids end

local function forget_finished(window)
  for _, place in ipairs(call("SMEMBERS", window)) do
    local p, out = place:match("(%S+) (%S+)")
    if not entry_at(keys.outputs(p), out) then call("SREM", window, place) end
  end
end

local function top_up(id, effect, room)
  local left = call("LLEN", keys.chats(id))
  for i, chat in ipairs(call("LPOP", keys.chats(id), room) or {}) do
    -- Each chat is a lane of one output, so any partition will do, and they take turns.
    local p = partitions.of(left - i)
    local out = call("XADD", keys.outputs(p), "*", "lane", "broadcast:" .. id .. ":" .. chat,
      "kind", "broadcast", "broadcast", id, "to", chat, "part", "outcome", "effects", effect)
    call("SADD", keys.window(id), p .. " " .. out)
  end
end

local function close(id, status)
  local key = keys.broadcast(id)
  if status == "running" then call("HSET", key, "status", "finished") end
  call("HSET", key, "ended", clock())
  call("HDEL", key, "effect")
  call("UNLINK", keys.chats(id))
  call("EXPIRE", key, KEEP_SECONDS)
  call("EXPIRE", keys.unreached(id), KEEP_SECONDS)
  call("SREM", keys.broadcasts, id)
end

for _, id in ipairs(ids) do
  local window = keys.window(id)
  forget_finished(window)
  local status, effect = unpack(call("HMGET", keys.broadcast(id), "status", "effect"))
  local room = args.window - call("SCARD", window)
  if status == "running" and room > 0 then top_up(id, effect, room) end
  if call("SCARD", window) == 0 then close(id, status) end
end
return #ids
