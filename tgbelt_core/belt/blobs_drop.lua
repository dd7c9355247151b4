-- Delete a file.
--
-- Args     blob
-- Resend   safe
-- Flags    allow-oom
call("UNLINK", PREFIX .. "blob:" .. args.blob)
