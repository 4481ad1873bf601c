-- From this format on, a history entry may leave out what it shares with the one before. Older entries stay valid.

-- Nothing calls it.
drop function tassel.expect;
