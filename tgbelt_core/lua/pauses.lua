-- The pauses that Telegram asks for: "<method>: <its words> (until <the belt's time>)", expiring then.
--
-- Uses     clock
local pauses = {}

-- The ms left, and the reason.
function pauses.left(scope)
  local pause = call("GET", keys.pause(scope))
  if not pause then return 0 end
  local left = call("PTTL", keys.pause(scope))
  local reason, ends = pause:match("^(.*) %(until (%d+)%)$")
  -- A key outlives its pause if Redis's clock has stepped back.
  if ends then left = math.min(left, ends - clock.now()) end
  return math.max(left, 0), reason or pause
end

function pauses.set(scope, ms, reason)
  if pauses.left(scope) >= ms then return end
  call("SET", keys.pause(scope), ("%s (until %d)"):format(reason, clock.now() + ms), "PX", ms)
end

return pauses
