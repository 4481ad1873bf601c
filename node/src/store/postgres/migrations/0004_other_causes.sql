-- Nodes of format 3 cannot read what later ones write. Without tokens they commit nothing, and without this column they
-- cannot register again or read the owners, so they turn unready and give up their partitions. Commits lock this table
-- first, so the migration does too.
alter table tassel.lanes rename column node to node_id;
update tassel.lanes set token = null;

-- The causes of an instance's open incidents beside `cause`, each between two line feeds.
alter table tassel.instances add other_causes text collate "C" not null default '';
create index instances_other_causes on tassel.instances (workflow, status, cause, created_at) where other_causes <> '';

-- Only the snapshot lists an instance's incidents. Its owner loads each `active` instance, and then writes its causes.
update tassel.instances set active = true where status in (2, 3) and cause not in ('', 'tassel.internal');

-- Hand-over notes were text, and listed only some deliveries. Without one, an owner assumes that any task was delivered.
update tassel.partitions set note = null;
