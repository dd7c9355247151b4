-- Look through a page of the files for those that were abandoned.
--
-- Args     cursor
-- Returns  the cursor for the next page
-- Resend   safe
-- Flags    allow-oom
-- Uses     files
local cursor, page = unpack(call("HSCAN", keys.files, args.cursor, "COUNT", 500))
for blob in pairs(to_map(page)) do files.drop_if_abandoned(blob) end
return cursor
