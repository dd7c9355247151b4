-- Say what is left of some pauses.
--
-- Args     scopes
-- Returns  for each: {ms left, the reason}
-- Resend   safe
-- Flags    no-writes
-- Uses     pauses
local replies = {}
for i, scope in ipairs(args.scopes) do
  local left, reason = pauses.left(scope)
  replies[i] = { left, reason or "" }
end
return replies
