-- Decide whether an effect may be sent now; if so, take its permits and mark it started.
--
-- op       p, id, owner (of its marks), n, method, chat (or another scope), pause (the scope of its pause),
--          cost (messages), passed (gates already behind it), expires (by Redis's time), follow (a migration),
--          broadcast (its id), cleared (the doubts after which Telegram has passed a test)
--          Needs args.resend_after: for each resend, the least ms since the first doubt
-- Returns  {"go", doubts so far}
--          {"doubt", doubts so far}  it was started before, and nobody knows what came of it
--          {"test", doubts so far, ms until it may be sent again}
--          {"wait", gate, gates passed, ms until it expires}, {"paused"}, {"moved", new chat}
--          {"settled"}, {"expired"}, {"cancelled"}, {"lost"}, {"gone"}
-- Uses     fence, marks, pacing, pauses, clock
local now = clock.now()

local function resend_in(key, n, doubts)
  local doubted = tonumber(call("HGET", key, "doubted:" .. n)) or 0
  return math.max(doubted + args.resend_after[math.min(doubts, #args.resend_after)] - now, 0)
end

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

  local pause, life = pauses.left(op.pause or op.chat), op.expires and op.expires - clock.redis()
  local resend = doubts > (op.cleared or 0) and resend_in(key, op.n, doubts)
  if life and life <= math.max(pause, resend or 0) then return { "expired" } end
  if pause > 0 then return { "paused" } end
  if resend then return { "test", doubts, resend } end
  if op.cost > 0 then
    for i = op.passed + 1, #pacing.GATES do
      local gate = pacing.GATES[i]
      if pacing.applies(gate, op.chat, op.broadcast) and pacing.permit(gate, op.chat, op.cost, now) > now then
        return { "wait", gate, i, life or false }
      end
    end
  end
  call("HSET", key, op.n, "started " .. op.method)
  return { "go", doubts }
end
