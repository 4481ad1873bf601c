-- A published message's place in time. Those that lack one come before all others.
alter table tassel.published add published_at bigint not null default 0, add rank bigint not null default 0;

-- Instances that start together share pages, and then step in the same commit. With more room, more of
-- those steps touch no index. With less than 75, a waiting instance with a UUID could pass 600 bytes.
alter table tassel.instances set (fillfactor = 75);
