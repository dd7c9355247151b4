-- Delete a file.
--
-- Args     blob
-- Resend   safe
-- Flags    allow-oom
call("UNLINK", keys.blob(args.blob))
