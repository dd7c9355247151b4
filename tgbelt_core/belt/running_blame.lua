-- Record that an input has hung its process, so that its next holder gives it up.
--
-- Args     member, group, p, id, reason
-- Resend   safe
-- Flags    allow-oom
-- Uses     fence
if not fence.denial(args.p, args.id) then call("HSET", keys.marks(args.p, args.id), "blame", args.reason) end
