-- Store updates, each at most once.
--
-- Args     ops: {body, update id, lane, crc32 of the lane, kind}, or {body, reason} for one that is unreadable
-- Returns  for each: "stored", "duplicate" or "dead"
--          "held" during a reshard, "unopened" if meta is missing; nothing was written
-- Resend   safe: the second time each is a duplicate
local SEEN_SECONDS = 48 * 3600

local partitions = tonumber(call("HGET", META, "partitions"))
if not partitions then return "unopened" end
if call("EXISTS", PREFIX .. "hold") == 1 then return "held" end

local replies, blocks, spans = {}, {}, {}
for i, op in ipairs(args.ops) do
  local body, update_id, lane, crc, kind = unpack(op)
  replies[i] = "duplicate"
  if not lane then
    if call("SET", PREFIX .. "seen:" .. redis.sha1hex(body), 1, "NX", "EX", SEEN_SECONDS) then
      call("XADD", PREFIX .. "dead", "*", "what", "body", "reason", op[2], "update", body)
      replies[i] = "dead"
    end
  else
    local number = tonumber(update_id)
    local block, bit = math.floor(number / 65536), ("%d"):format(number % 65536)
    blocks[block] = blocks[block] or PREFIX .. "seen:" .. block
    if call("GETBIT", blocks[block], bit) == 0 then
      local id = call("XADD", PREFIX .. ("in:%d"):format(crc % partitions), "*",
        "update_id", update_id, "lane", lane, "kind", kind, "update", body)
      call("SETBIT", blocks[block], bit, "1")
      local span = math.floor(number / 256)
      spans[span] = spans[span] or { first = id }
      spans[span].last = id
      replies[i] = "stored"
    end
  end
end

for _, key in pairs(blocks) do call("EXPIRE", key, SEEN_SECONDS) end
-- When each run of 256 ids arrived, so that `tgbelt trace` need not read a whole backlog.
for span, ids in pairs(spans) do
  local key = PREFIX .. "arrived:" .. math.floor(span / 256)
  call("HSETNX", key, span % 256 .. ":first", ids.first:match("%d+"))
  call("HSET", key, span % 256 .. ":last", ids.last:match("%d+"))
  call("EXPIRE", key, SEEN_SECONDS)
end
return replies
