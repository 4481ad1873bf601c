-- Times are milliseconds since the Unix epoch. Large columns come last, where reading the others skips them.

create table tassel_meta (name text primary key, value text not null) strict;

create table tassel_lanes (
    lane text primary key,
    token integer, -- null once deposed
    node text not null,
    address text not null
) strict;

create table tassel_partitions (partition integer primary key, lane text, note blob) strict;

create table tassel_definitions (
    serial integer primary key,
    name text not null,
    version integer not null,
    deployed_at integer not null,
    text blob not null,
    unique (name, version)
) strict;

create table tassel_instances (
    id text not null primary key,
    partition integer not null,
    workflow text not null,
    version integer not null,
    status integer not null,
    cause text not null, -- empty for none
    created_at integer not null,
    updated_at integer not null,
    wake_at integer,
    active integer not null,
    snapshot blob not null,
    history blob not null
) strict;
create index tassel_instances_listed on tassel_instances (workflow, status, cause, created_at);
create index tassel_instances_waking on tassel_instances (wake_at, id, partition) where wake_at is not null;
create index tassel_instances_active on tassel_instances (id || '', partition) where active;

create table tassel_chunks (
    instance text not null,
    number integer not null,
    bytes blob not null,
    primary key (instance, number)
) strict;

create table tassel_requests (
    key text not null primary key,
    digest integer not null,
    expires_at integer not null,
    answer blob not null
) strict;
create index tassel_requests_expiring on tassel_requests (expires_at);

-- `autoincrement` never uses an id again, so a repeated delivery cannot consume a newer row.
create table tassel_outbox (
    id integer primary key autoincrement,
    partition integer not null,
    receiver text not null,
    is_message integer not null,
    body blob not null
) strict;
create index tassel_outbox_queued on tassel_outbox (receiver);

create table tassel_published (
    id integer primary key autoincrement,
    topic text not null,
    expires_at integer not null,
    data blob not null
) strict;
create index tassel_published_queued on tassel_published (topic);
create index tassel_published_expiring on tassel_published (expires_at);

create table tassel_subscribers (
    id integer primary key,
    topic text not null,
    instance text not null,
    wait integer not null,
    unique (instance, wait)
) strict;
create index tassel_subscribers_queued on tassel_subscribers (topic);

create table tassel_backlog (
    instance text not null,
    task text not null,
    partition integer not null,
    tasks integer not null,
    since integer not null,
    primary key (instance, task)
) strict;
create index tassel_backlog_queued on tassel_backlog (task, since, instance, partition, tasks);
