-- Queue effects that belong to no input, each at most once.
--
-- The stream `call:<id>` is the record that one was queued, and gets its mark if the caller waits.
--
-- Args     ops: {id, lane, lane_hash, part, effects (JSON), blobs, keep (seconds to remember it), wait}
-- Returns  for each: {"queued" or "duplicate", whether its mark will come}. "unopened" if meta is missing
-- Resend   safe: the second time each is a duplicate
-- Uses     partitions, marks
if not partitions.count then return "unopened" end

local function queue(op)
  local record, blobs = keys.call(op.id), table.concat(op.blobs, " ")
  local first = call("XRANGE", record, "-", "+", "COUNT", 1)[1]
  if first then
    local known = to_map(first[2])
    return { known.blobs == blobs and "queued" or "duplicate", tonumber(known.wait) }
  end

  local p, wait = partitions.of(op.lane_hash), op.wait and 1 or 0
  local fields = { "lane", op.lane, "kind", "call", "part", op.part, "effects", op.effects }
  if op.wait then fields = { "waiter", keys.name_of(record), unpack(fields) } end
  local id = call("XADD", keys.outputs(p), "*", unpack(fields))
  marks.keep_blobs(keys.output_marks(p, id), op.blobs)
  call("XADD", record, "0-1", "p", p, "out", id, "wait", wait, "blobs", blobs)
  call("EXPIRE", record, op.keep)
  return { "queued", wait }
end

local replies = {}
for i, op in ipairs(args.ops) do replies[i] = queue(op) end
return replies
