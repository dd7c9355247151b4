-- Commit effects ahead of their handler's end, as an early part of its outcome.
--
-- Args     member, group, seq, ops: {p, id, lane, update_id, part ("early" or "urgent"), effects (JSON),
--          numbers: {n, method, identity}, blobs, progress: whether this run got further than any before}
-- Returns  for each: "committed", "lost" or "gone"; the last two wrote nothing
-- Resend   safe: gives the first reply
-- Flags    allow-oom
-- Uses     fence, marks
return fence.once_each("part", function(op)
  local denial = fence.denial(op.p, op.id)
  if denial then return denial end

  local out = call("XADD", keys.outputs(op.p), "*", "lane", op.lane, "input", op.id, "update_id", op.update_id,
    "part", op.part, "waiter", keys.name_of(keys.bell(args.member)), "effects", op.effects)
  local key, numbers = keys.marks(op.p, op.id), {}
  for i, effect in ipairs(op.numbers) do
    local n, method, identity = unpack(effect)
    numbers[i] = n
    call("HSET", key, n, "queued " .. method, "identity:" .. n, identity)
  end
  call("HSET", key, "part:" .. out, table.concat(numbers, " "))
  call("HINCRBY", key, "parts", 1)
  marks.keep_blobs(key, op.blobs)
  if op.progress then call("HDEL", key, "attempts") end
  return "committed"
end)
