-- Reserve the next permits of a gate, for the effects at the head of a dispatcher's line.
--
-- The first in a line always gets one, however far off, so that dispatchers take turns. The others only
-- get those that are about to come due, so that a dispatcher that dies takes little with it.
--
-- Args     member, group, seq, rates, ops: {gate, chat, tickets: {cost, its broadcast or false, ms until it expires or false}}
-- Returns  for each op: the ms to wait, for each ticket that got a permit, or -1 for one that would expire first.
--          For the gate "pause": {ms left}
-- Resend   safe: gives the first reply
-- Flags    allow-oom
-- Uses     fence, pacing, pauses, clock
local SOON = 25
local now = clock.now()

return fence.once_each("reserve", function(op)
  if op.gate == "pause" then return { (pauses.left(op.chat)) } end
  local waits = {}
  for i, ticket in ipairs(op.tickets) do
    local cost, broadcast, life = unpack(ticket)
    local latest, expires = i == 1 and math.huge or now + SOON, life and now + life or math.huge
    local due = now
    if pacing.applies(op.gate, op.chat, broadcast) and not pacing.is_cancelled(broadcast) then
      due = pacing.permit(op.gate, op.chat, cost, math.min(latest, expires))
    end
    if due > expires then
      waits[i] = -1
    elseif due <= latest then
      waits[i] = math.ceil(due - now)
    else
      break
    end
  end
  return waits
end)
