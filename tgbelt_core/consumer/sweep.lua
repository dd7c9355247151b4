-- Clear away what nobody else will: the empty consumers of dead processes, and what is left of entries
-- that an operator deleted.
--
-- Args     member, group, partitions
-- Returns  the partitions whose pending lists lost entries, and so must be read again
-- Resend   safe; a lane that misses the news gets it in its next turn
-- Flags    allow-oom
-- Uses     fence, marks, history, groups

-- This claims nothing, but drops the deleted among the oldest 1,000 pending entries, whose lanes may be parked for hours.
local function drop_deleted(p)
  local deleted = redis.pcall("XAUTOCLAIM", fence.stream(p), args.group, "returned", fence.NEVER_IDLE, "0", "JUSTID")[3]
  for _, id in ipairs(deleted or {}) do fence.forget(p, id) end
  return deleted and deleted[1]
end

local function drop_dead_consumers(stream)
  for _, flat in ipairs(redis.pcall("XINFO", "CONSUMERS", stream, args.group)) do
    local consumer = to_map(flat)
    -- DELCONSUMER would discard any entries with it.
    if consumer.pending == 0 and call("EXISTS", keys.member(consumer.name)) == 0 then
      call("XGROUP", "DELCONSUMER", stream, args.group, consumer.name)
    end
  end
end

-- An input that was delivered and is not pending has an outcome; with the output empty, it had one.
local function finish_orphans(p)
  local inputs = keys.inputs(p)
  if call("XLEN", inputs) == 0 or call("XLEN", keys.outputs(p)) > 0 then return end
  local delivered = groups.last_delivered(inputs, "workers") or "0-0"
  for _, entry in ipairs(call("XRANGE", inputs, "-", delivered, "COUNT", 32)) do
    local id, fields = unpack(entry)
    if not fence.holder(inputs, "workers", id) then
      local about, key = to_map(fields), keys.marks(p, id)
      local recorded = marks.read(key)
      about.result = "cancelled"
      history.write(about, recorded)
      marks.drop(key, recorded)
      call("XDEL", inputs, id)
    end
  end
end

local shortened = {}
for _, p in ipairs(args.partitions) do
  if drop_deleted(p) then shortened[#shortened + 1] = p end
  drop_dead_consumers(fence.stream(p))
  if args.group == "dispatchers" then finish_orphans(p) end
end
return shortened
