-- Change a lane's state from outside a handler, unless someone else has since it was read.
--
-- Args     states (see shared/state.lua)
-- Returns  "committed" or "conflict"
-- Resend   safe: the second time is a conflict, and merging the same change again changes nothing
-- Flags    allow-oom
-- Uses     state
if not states_unchanged(args.states) then return "conflict" end
write_states(args.states)
return "committed"
