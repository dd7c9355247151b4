-- Reserve the next permits of a gate, for the effects at the head of a dispatcher's line.
--
-- The first in a line always gets one, however far off, so that dispatchers take turns. The others only
-- get those that are about to come due, so that a dispatcher that dies takes little with it.
--
-- Args     member, group, seq, rates, ops: {gate, chat, tickets: {cost, its broadcast or false}}
-- Returns  for each op: the ms to wait, for each ticket that got a permit. For the gate "pause": {ms left}
-- Resend   safe: gives the first reply
-- Flags    allow-oom
-- Uses     fence, pacing
local SOON = 25
local now = pacing.now

return fence.once_each("reserve", function(op)
  if op.gate == "pause" then return { pacing.pause_left(op.chat) } end
  local waits = {}
  for i, ticket in ipairs(op.tickets) do
    local latest = i == 1 and math.huge or now + SOON
    local cost, broadcast = unpack(ticket)
    local due = now
    if pacing.applies(op.gate, op.chat, broadcast) and not pacing.is_cancelled(broadcast) then
      due = pacing.permit(op.gate, op.chat, cost, latest)
    end
    if due > latest then break end
    waits[i] = math.ceil(due - now)
  end
  return waits
end)
