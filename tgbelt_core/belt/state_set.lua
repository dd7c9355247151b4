-- Change a lane's state from outside a handler, unless someone else has since it was read.
--
-- Args     states (see lua/states.lua)
-- Returns  "committed" or "conflict"
-- Resend   safe: the second time is a conflict, and merging the same change again changes nothing
-- Flags    allow-oom
-- Uses     states
if not states.are_unchanged(args.states) then return "conflict" end
states.write(args.states)
return "committed"
