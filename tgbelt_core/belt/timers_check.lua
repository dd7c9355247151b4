-- Say whether a timer's input is still wanted: it has been neither replaced nor cancelled.
--
-- Args     lane, timer, generation
-- Returns  1 or nil
-- Resend   safe
-- Flags    no-writes
-- Uses     timers
return timers.is_current(args)
