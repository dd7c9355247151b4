-- Record that an input has hung its process, so that its next holder gives it up.
--
-- Args     member, group, p, id, reason
-- Resend   safe
-- Flags    allow-oom
-- Uses     fence, marks
if holder_of(STREAM .. args.p, args.group, args.id) == args.member then
  call("HSET", marks_key(args.p, args.id), "blame", args.reason)
end
