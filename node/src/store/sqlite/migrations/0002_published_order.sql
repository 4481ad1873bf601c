-- A published message's place in time. Those that lack one come before all others.
alter table tassel_published add column published_at integer not null default 0;
alter table tassel_published add column rank integer not null default 0;
