-- Queue effects that belong to no input, each at most once.
--
-- `call:<id>` is the record that one was queued. If the caller waits it is a stream, which gets the mark. Else
-- it is a string of the call's files, which takes a fortieth of the memory.
--
-- Args     passes_hold, ops: {id, lane, lane_hash, part, effects (JSON), blobs, keep (seconds to remember it), wait}
-- Returns  for each: {"queued" or "duplicate", whether its mark will come}
--          "held" during a reshard, "unopened" if meta is missing; nothing was written
-- Resend   safe: the second time each is a duplicate
-- Uses     partitions, marks
if not partitions.count then return "unopened" end
if partitions.held() and not args.passes_hold then return "held" end

local function recorded(record)
  if call("TYPE", record).ok == "stream" then return to_map(entry_at(record, "0-1")) end
  local blobs = call("GET", record)
  return blobs and { blobs = blobs, wait = 0 }
end

local function queue(op)
  local record, blobs = keys.call(op.id), table.concat(op.blobs, " ")
  local known = recorded(record)
  if known then return { known.blobs == blobs and "queued" or "duplicate", tonumber(known.wait) } end

  local p = partitions.of(op.lane_hash)
  local fields = { "lane", op.lane, "kind", "call", "part", op.part, "effects", op.effects }
  if op.wait then fields = { "waiter", keys.name_of(record), unpack(fields) } end
  local id = call("XADD", keys.outputs(p), "*", unpack(fields))
  marks.keep_blobs(keys.output_marks(p, id), op.blobs)
  if op.wait then
    call("XADD", record, "0-1", "p", p, "out", id, "wait", 1, "blobs", blobs)
  else
    call("SET", record, blobs)
  end
  call("EXPIRE", record, op.keep)
  return { "queued", op.wait and 1 or 0 }
end

local replies = {}
for i, op in ipairs(args.ops) do replies[i] = queue(op) end
return replies
