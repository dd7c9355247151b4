-- Queue effects that belong to no input, each at most once.
--
-- The stream `call:<id>` is the record that one was queued, and gets its mark if the caller waits.
--
-- Args     ops: {id, lane, crc (crc32 of the lane), part, effects (JSON), blobs, keep (seconds to remember it), wait}
-- Returns  for each: {"queued" or "duplicate", whether its mark will come}. "unopened" if meta is missing
-- Resend   safe: the second time each is a duplicate
-- Uses     marks
local partitions = tonumber(call("HGET", META, "partitions"))
if not partitions then return "unopened" end

local replies = {}
for i, op in ipairs(args.ops) do
  local record = PREFIX .. "call:" .. op.id
  local first = call("XRANGE", record, "-", "+", "COUNT", 1)[1]
  if first then
    local known = to_map(first[2])
    replies[i] = { known.blobs == table.concat(op.blobs, " ") and "queued" or "duplicate", tonumber(known.wait) }
  else
    local p = op.crc % partitions
    local fields = { "lane", op.lane, "kind", "call", "part", op.part, "effects", op.effects }
    if op.wait then fields = { "waiter", "call:" .. op.id, unpack(fields) } end
    local id = call("XADD", PREFIX .. "out:" .. p, "*", unpack(fields))
    keep_blobs(marks_key(p, "out-" .. id), op.blobs)
    local wait = op.wait and 1 or 0
    call("XADD", record, "0-1", "p", p, "out", id, "wait", wait, "blobs", table.concat(op.blobs, " "))
    call("EXPIRE", record, op.keep)
    replies[i] = { "queued", wait }
  end
end
return replies
