-- Commit outcomes: acknowledge the input, add the output, write state and timers, all in one step.
--
-- Args     member, group, seq, ops: {p, ids (an album has several), lane, update_id, kind, handler, result,
--          effects (JSON), blobs, states, timers: {name} to cancel or {name, delay ms, crc32 of the lane, JSON},
--          failure: {reason, traceback} to make the inputs dead letters}
-- Returns  for each: "committed"
--          "conflict"  someone else has changed a state since it was read; nothing was written
--          "lost"      the caller does not hold the input; nothing was written
--          "gone"      an operator deleted it
-- Resend   safe: gives the first reply
-- Flags    allow-oom
-- Uses     fence, marks, state
local TIMERS, TIMER_DATA = PREFIX .. "timers", PREFIX .. "timers:data"

local function bury(op, id)
  local input = to_map(entry_at(STREAM .. op.p, id))
  call("XADD", PREFIX .. "dead", "*", "what", "input", "reason", op.failure[1], "handler", op.handler,
    "update_id", input.update_id or "", "lane", op.lane, "kind", op.kind, "timer", input.timer or "",
    "key", input.key or op.p .. "-" .. id, "traceback", op.failure[2],
    "marks", cjson.encode(to_map(call("HGETALL", marks_key(op.p, id)))), "update", input.update or "")
end

local function write_timers(op)
  if op.kind == "timer" then
    local input = to_map(entry_at(STREAM .. op.p, op.ids[1]))
    local name = op.lane .. " " .. (input.timer or "")
    local timer = call("HGET", TIMER_DATA, name)
    if timer and timer:match("%S+") == input.generation then call("HDEL", TIMER_DATA, name) end
  end
  for _, timer in ipairs(op.timers or {}) do
    local name = op.lane .. " " .. timer[1]
    if timer[2] then
      call("ZADD", TIMERS, clock() + timer[2], name)
      call("HSET", TIMER_DATA, name, op.p .. "-" .. op.ids[1] .. " " .. timer[3] .. " " .. timer[4])
    else
      call("ZREM", TIMERS, name)
      call("HDEL", TIMER_DATA, name)
    end
  end
end

return once_each("commit", function(op)
  for _, id in ipairs(op.ids) do
    local refused = refusal(op.p, id)
    if refused == "gone" then drop_entry_marks(op.p, id) end
    -- The rest of an album that lost an item is handled again.
    if refused then return #op.ids == 1 and refused or "lost" end
  end
  if not states_unchanged(op.states) then return "conflict" end

  call("XACK", STREAM .. op.p, args.group, unpack(op.ids))
  call("XADD", PREFIX .. "out:" .. op.p, "*", "lane", op.lane, "input", table.concat(op.ids, " "),
    "update_id", op.update_id, "kind", op.kind, "handler", op.handler, "result", op.result,
    "part", "outcome", "effects", op.effects)
  if op.blobs then keep_blobs(marks_key(op.p, op.ids[1]), op.blobs) end
  write_states(op.states)
  write_timers(op)
  if op.failure then
    for _, id in ipairs(op.ids) do bury(op, id) end
  end
  return "committed"
end)
