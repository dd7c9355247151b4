-- Clear away what nobody else will: the empty consumers of dead processes, and what is left of entries
-- that an operator deleted.
--
-- Args     member, group, partitions
-- Returns  the partitions whose pending lists lost entries, and so must be read again
-- Resend   safe; a lane that misses the news gets it in its next turn
-- Flags    allow-oom
-- Uses     fence, marks, groups
local shortened = {}
for _, p in ipairs(args.partitions) do
  -- This claims nothing, but drops the deleted among the oldest 1,000 pending entries, whose lanes may be parked for hours.
  local deleted = redis.pcall("XAUTOCLAIM", STREAM .. p, args.group, "returned", NEVER_IDLE, "0", "JUSTID")[3] or {}
  for _, id in ipairs(deleted) do drop_entry_marks(p, id) end
  if deleted[1] then shortened[#shortened + 1] = p end

  for _, flat in ipairs(redis.pcall("XINFO", "CONSUMERS", STREAM .. p, args.group)) do
    local consumer = to_map(flat)
    -- DELCONSUMER would discard any entries with it.
    if consumer.pending == 0 and call("EXISTS", PREFIX .. "member:" .. consumer.name) == 0 then
      call("XGROUP", "DELCONSUMER", STREAM .. p, args.group, consumer.name)
    end
  end

  -- An input that was delivered and is not pending has an outcome; with the output empty, it had one.
  local inputs = PREFIX .. "in:" .. p
  if args.group == "dispatchers" and call("XLEN", inputs) > 0 and call("XLEN", STREAM .. p) == 0 then
    for _, entry in ipairs(call("XRANGE", inputs, "-", last_delivered(inputs, "workers") or "0-0", "COUNT", 32)) do
      if not holder_of(inputs, "workers", entry[1]) then
        local about, key = to_map(entry[2]), marks_key(p, entry[1])
        local marks = to_map(call("HGETALL", key))
        about.result = "cancelled"
        write_history(about, marks)
        drop_marks(key, marks)
        call("XDEL", inputs, entry[1])
      end
    end
  end
end
return shortened
