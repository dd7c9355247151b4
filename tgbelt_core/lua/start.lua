-- Decide whether an effect may be sent now; if so, take its permits and mark it started.
--
-- op       p, id, marks (the id in its marks key), n, method, chat (or another scope to pause), cost (messages),
--          passed (gates already behind it), expires (ms), follow (a migration), broadcast (its id)
-- Returns  {"go", doubts so far}
--          {"doubt", doubts so far}  it was started before, and nobody knows what came of it
--          {"wait", gate, gates passed}, {"paused"}, {"moved", new chat}
--          {"settled"}, {"expired"}, {"cancelled"}, {"lost"}, {"gone"}
local function start(op)
  local refused = refusal(op.p, op.id)
  if refused == "gone" then drop_entry_marks(op.p, op.id) end
  if refused then return { refused } end

  local key = marks_key(op.p, op.marks)
  local found = call("HMGET", key, op.n, "doubts:" .. op.n)
  local mark, doubts = found[1], tonumber(found[2]) or 0
  if not unsettled(mark) then return { "settled" } end
  if mark and mark:find("^started") then return { "doubt", doubts } end
  if is_cancelled(op.broadcast) then return { "cancelled" } end
  local moved = op.follow and call("HGET", PREFIX .. "migrated", op.chat)
  if moved then return { "moved", moved } end

  local pause = call("PTTL", PREFIX .. "pause:" .. op.chat)
  if op.expires and now + math.max(pause, 0) > op.expires then return { "expired" } end
  if pause > 0 then return { "paused" } end
  if op.cost > 0 then
    for i = op.passed + 1, #GATES do
      if gate_applies(GATES[i], op.chat, op.broadcast) and permit(GATES[i], op.chat, op.cost, now) > now then
        return { "wait", GATES[i], i }
      end
    end
  end
  call("HSET", key, op.n, "started " .. op.method)
  return { "go", doubts }
end
