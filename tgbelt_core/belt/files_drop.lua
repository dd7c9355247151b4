-- Delete those of some files that no effect needs.
--
-- Args     blobs
-- Resend   safe
-- Flags    allow-oom
-- Uses     files
for _, blob in ipairs(args.blobs) do
  if files.is_loose(blob) then files.drop(blob) end
end
