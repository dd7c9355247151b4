-- Clear away what nobody else will: the empty consumers of dead processes, and inputs whose outcome
-- an operator deleted.
--
-- Args     member, group, partitions
-- Resend   safe
-- Flags    allow-oom
-- Uses     fence, marks, groups
for _, p in ipairs(args.partitions) do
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
