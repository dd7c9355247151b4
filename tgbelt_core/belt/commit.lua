-- Commit outcomes: acknowledge the input, add the output, write state and timers, all in one step.
--
-- Args     member, group, seq, ops: {p, ids (an album has several), lane, update_id, kind, handler, result,
--          effects (JSON), blobs, states, timers: {name} to cancel or {name, delay ms, JSON}, lane_hash (with timers),
--          failure: {reason, traceback} to make the inputs dead letters}
-- Returns  for each: "committed"
--          "conflict"  someone else has changed a state since it was read; nothing was written
--          "lost"      the caller does not hold the input; nothing was written
--          "gone"      an operator deleted it
-- Resend   safe: gives the first reply
-- Flags    allow-oom
-- Uses     fence, marks, states, timers, clock
local function bury(op, id)
  local input = to_map(entry_at(keys.inputs(op.p), id))
  local reason, traceback = unpack(op.failure)
  call("XADD", keys.dead, "*", "what", "input", "reason", reason, "handler", op.handler,
    "update_id", input.update_id or "", "lane", op.lane, "kind", op.kind, "timer", input.timer or "",
    "generation", input.generation or "", "key", input.key or op.p .. "-" .. id, "traceback", traceback,
    "marks", cjson.encode(marks.read(keys.marks(op.p, id))), "update", input.update or "")
end

local function write_timers(op)
  local generation = op.p .. "-" .. op.ids[1]
  for _, timer in ipairs(op.timers) do
    local name, delay, payload = unpack(timer)
    if delay then
      timers.set(op.lane, name, clock.now() + delay, generation, op.lane_hash, payload)
    else
      timers.cancel(op.lane, name)
    end
  end
end

return fence.once_each("commit", function(op)
  for _, id in ipairs(op.ids) do
    local denial = fence.denial(op.p, id)
    -- The rest of an album that lost an item is handled again.
    if denial then return #op.ids == 1 and denial or "lost" end
  end
  if not states.are_unchanged(op.states) then return "conflict" end

  call("XACK", keys.inputs(op.p), args.group, unpack(op.ids))
  call("XADD", keys.outputs(op.p), "*", "lane", op.lane, "input", table.concat(op.ids, " "),
    "update_id", op.update_id, "kind", op.kind, "handler", op.handler, "result", op.result,
    "part", "outcome", "effects", op.effects)
  if op.blobs then marks.keep_blobs(keys.marks(op.p, op.ids[1]), op.blobs) end
  states.write(op.states)
  -- A dead letter keeps its timer's generation alive, so that a retry can tell if it is still wanted.
  if op.kind == "timer" and not op.failure then timers.finish(to_map(entry_at(keys.inputs(op.p), op.ids[1]))) end
  if op.timers then write_timers(op) end
  if op.failure then
    for _, id in ipairs(op.ids) do bury(op, id) end
  end
  return "committed"
end)
