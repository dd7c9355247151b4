-- Store a piece of a file for a handler or a download: work that a full Redis needs in order to drain.
--
-- Args     blob, index, piece
-- Resend   safe
-- Flags    allow-oom
-- Uses     blobs
put_piece()
