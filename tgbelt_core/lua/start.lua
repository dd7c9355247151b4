-- Decide whether an effect may be sent now; if so, take its permits and mark it started.
--
-- op       p, id, owner (of its marks), n, method, chat (or another scope to pause), cost (messages),
--          passed (gates already behind it), expires (ms), follow (a migration), broadcast (its id)
-- Returns  {"go", doubts so far}
--          {"doubt", doubts so far}  it was started before, and nobody knows what came of it
--          {"wait", gate, gates passed}, {"paused"}, {"moved", new chat}
--          {"settled"}, {"expired"}, {"cancelled"}, {"lost"}, {"gone"}
-- Uses     fence, marks, pacing
local now = pacing.now

return function(op)
  local denial = fence.denial(op.p, op.id)
  if denial then return { denial } end

  local key = keys.marks(op.p, op.owner)
  local mark, doubts = unpack(call("HMGET", key, op.n, "doubts:" .. op.n))
  doubts = tonumber(doubts) or 0
  if not marks.is_unsettled(mark) then return { "settled" } end
  if mark and mark:find("^started") then return { "doubt", doubts } end
  if pacing.is_cancelled(op.broadcast) then return { "cancelled" } end
  local moved = op.follow and call("HGET", keys.migrated, op.chat)
  if moved then return { "moved", moved } end

  local pause = pacing.pause_left(op.chat)
  if op.expires and now + pause > op.expires then return { "expired" } end
  if pause > 0 then return { "paused" } end
  if op.cost > 0 then
    for i = op.passed + 1, #pacing.GATES do
      local gate = pacing.GATES[i]
      if pacing.applies(gate, op.chat, op.broadcast) and pacing.permit(gate, op.chat, op.cost, now) > now then
        return { "wait", gate, i }
      end
    end
  end
  call("HSET", key, op.n, "started " .. op.method)
  return { "go", doubts }
end
