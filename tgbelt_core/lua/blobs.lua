-- A file is a hash of numbered pieces. It expires unless an effect that needs it is committed.
local function put_piece()
  local key = PREFIX .. "blob:" .. args.blob
  -- A late copy must not put the expiry back on a file that was committed meanwhile.
  if call("HSETNX", key, args.index, args.piece) == 1 then call("EXPIRE", key, 24 * 3600) end
end
