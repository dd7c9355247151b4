-- Pass a page of the caller's pending entries to the reserved consumer "returned", from which anyone may claim.
--
-- Args     member, group, version, p, cursor, keep: the ids that the caller is still working on
-- Returns  the cursor for the next page, or nil after the last
--          "stale"  the caller's leases are not as it believes, so `keep` may be out of date
-- Resend   safe
-- Flags    allow-oom
-- Uses     fence
local PAGE = 1000
local version = call("HGET", fence.me, "version")
if not version then return fence.EXPELLED end
local has_lease = call("HGET", keys.leases(args.group), args.p) == args.member
if has_lease or tonumber(version) ~= args.version then return "stale" end

local stream, keep, claim_args = fence.stream(args.p), {}, {}
for _, id in ipairs(args.keep) do keep[id] = true end
local page = redis.pcall("XPENDING", stream, args.group, "(" .. args.cursor, "+", PAGE, args.member)
for _, pending in ipairs(page) do
  if not keep[pending[1]] then claim_args[#claim_args + 1] = pending[1] end
end
if claim_args[1] then
  claim_args[#claim_args + 1] = "JUSTID"
  call("XCLAIM", stream, args.group, "returned", 0, unpack(claim_args))
end
return #page == PAGE and page[PAGE][1]
