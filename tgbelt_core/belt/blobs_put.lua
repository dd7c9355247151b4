-- Store a piece of a file. The file expires unless an effect that needs it is committed.
--
-- Args     blob, index, piece
-- Resend   safe
local key = keys.blob(args.blob)
-- A late copy must not put the expiry back on a file that was committed meanwhile.
if call("HSETNX", key, args.index, args.piece) == 1 then call("EXPIRE", key, 24 * 3600) end
