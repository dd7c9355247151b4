-- Look through one page of a stream, small enough that other clients do not notice.
--
-- Args     stream, from, to, backwards, field, needle (what the field must contain; a number, as a whole)
-- Returns  {matches, the id to go on after or nil at the end}; a match is {id, lane, update_id}
-- Resend   safe
-- Flags    no-writes
local STEP, STEPS, MAX_BYTES = 50, 20, 2 * 1024 * 1024
local stream, command = keys.named(args.stream), args.backwards and "XREVRANGE" or "XRANGE"
local field, needle, from = args.field, args.needle, args.from
local whole = needle:find("^%d+$") and "%f[%d]" .. needle .. "%f[%D]"

local matches, bytes, last = {}, 0, nil
for _ = 1, STEPS do
  local page = call(command, stream, from, args.to, "COUNT", STEP)
  for i = 1, #page do
    local fields = page[i][2]
    for j = 1, #fields, 2 do
      if fields[j] == field then
        local value = fields[j + 1]
        if value:find(needle, 1, true) and (not whole or value:find(whole)) then
          local entry = to_map(fields)
          matches[#matches + 1] = { page[i][1], entry.lane or "", entry.update_id or "" }
        end
        break
      end
    end
    bytes = bytes + entry_size(fields)
  end
  if #page < STEP then return { matches, false } end
  last = page[STEP][1]
  from = "(" .. last
  if bytes > MAX_BYTES then break end
end
return { matches, last }
