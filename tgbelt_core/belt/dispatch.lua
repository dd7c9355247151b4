-- Settle some effects and start others, in the order given. They share a call so that a flood pause is
-- in place before any effect that took the refused one's slot is started.
--
-- Args     member, group, seq, rates, resend_after,
--          ops: each as lua/settle.lua takes it if it has `out`, else lua/start.lua
-- Returns  for each, what that function gives
-- Resend   safe: gives the first reply
-- Flags    allow-oom
-- Uses     fence, start, settle
return fence.once_each("dispatch", function(op)
  if op.out then return settle(op) end
  return start(op)
end)
