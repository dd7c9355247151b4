-- Store a piece of a file for a client: new work, which a full Redis refuses.
--
-- Args     blob, index, piece
-- Resend   safe
-- Uses     blobs
put_piece()
