-- Record that an input has hung its process, so that its next holder gives it up.
--
-- Args     member, group, p, id, reason
-- Resend   safe
-- Flags    allow-oom
-- Uses     fence
if fence.holds(args.p, args.id) then call("HSET", keys.marks(args.p, args.id), "blame", args.reason) end
