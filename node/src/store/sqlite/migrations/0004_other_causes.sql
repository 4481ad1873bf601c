-- Nodes of format 3 cannot read what later ones write. Without tokens they commit nothing, and without this column they
-- cannot register again or read the owners, so they turn unready and give up their partitions. Commits lock this table
-- first, so the migration does too.
alter table tassel_lanes rename column node to node_id;
update tassel_lanes set token = null;

-- The causes of an instance's open incidents beside `cause`, each between two line feeds.
alter table tassel_instances add column other_causes text not null default '';
create index tassel_instances_other_causes on tassel_instances (workflow, status, cause, created_at)
    where other_causes <> '';

-- Only the snapshot lists an instance's incidents. Its owner loads each `active` instance, and then writes its causes.
-- The literal is split because `translate` rewrites the schema prefix everywhere.
update tassel_instances set active = true where status in (2, 3) and cause not in ('', 'tassel' || '.internal');

-- Hand-over notes were text, and listed only some deliveries. Without one, an owner assumes that any task was delivered.
update tassel_partitions set note = null;
