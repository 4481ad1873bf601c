-- Times are milliseconds since the Unix epoch. Names sort by their bytes. Wide fixed-size columns come first,
-- which saves padding.
--
-- While a table is small all its indexes cost the same, and the planner may search one by its second column.
-- So an index that shares a column with the primary key has a condition, or an expression, that only the
-- queries it was made for contain.

create table tassel.meta (name text primary key, value text not null);

create table tassel.lanes (
    lane text collate "C" primary key,
    token bigint, -- null once deposed
    node text not null,
    address text not null
);

create table tassel.partitions (partition smallint primary key, lane text collate "C", note bytea);

create table tassel.definitions (
    serial bigint primary key,
    deployed_at bigint not null,
    version bigint not null,
    name text collate "C" not null,
    text bytea not null,
    unique (name, version)
);

-- An ordinary step changes no indexed column, so it touches no index as long as its page has room. More
-- room makes steps cheaper, but a waiting instance larger.
create table tassel.instances (
    created_at bigint not null,
    updated_at bigint not null,
    wake_at bigint,
    version integer not null,
    partition smallint not null,
    status smallint not null,
    active boolean not null,
    id text collate "C" primary key,
    workflow text collate "C" not null,
    cause text collate "C" not null, -- empty for none
    snapshot bytea not null,
    history bytea not null
) with (fillfactor = 85, toast_tuple_target = 4080);
create index instances_listed on tassel.instances (workflow, status, cause, created_at);
create index instances_waking on tassel.instances (wake_at, id, partition) where wake_at is not null;
create index instances_active on tassel.instances ((id || ''), partition) where active;

create table tassel.chunks (
    number bigint not null,
    instance text collate "C" not null,
    bytes bytea not null,
    primary key (instance, number)
) with (toast_tuple_target = 4080);

create table tassel.requests (
    digest bigint not null,
    expires_at bigint not null,
    key text collate "C" primary key,
    answer bytea not null
);
create index requests_expiring on tassel.requests (expires_at);

create table tassel.outbox (
    id bigint generated always as identity primary key,
    partition smallint not null,
    is_message boolean not null,
    receiver text collate "C" not null,
    body bytea not null
);
create index outbox_queued on tassel.outbox (receiver, id) where receiver is not null;

create table tassel.published (
    id bigint generated always as identity primary key,
    expires_at bigint not null,
    topic text collate "C" not null,
    data bytea not null
);
create index published_queued on tassel.published (topic, id) where topic is not null;
create index published_expiring on tassel.published (expires_at);

create table tassel.subscribers (
    id bigint generated always as identity,
    wait bigint not null,
    instance text collate "C" not null,
    topic text collate "C" not null,
    primary key (instance, wait)
);
create index subscribers_queued on tassel.subscribers (topic, id);

create table tassel.backlog (
    since bigint not null,
    tasks integer not null,
    partition smallint not null,
    instance text collate "C" not null,
    task text collate "C" not null,
    primary key (instance, task)
);
create index backlog_queued on tassel.backlog (task, since, instance) where tasks >= 0;

-- The default compression would cost more time than the commit that it is part of.
alter table tassel.instances alter snapshot set storage external, alter history set storage external;
alter table tassel.chunks alter bytes set storage external;
alter table tassel.outbox alter body set storage external;

-- By default vacuum waits until a fifth of a table is dead, works slowly, and ends by locking the table.
do $$
declare
    name text;
begin
    foreach name in array '{instances, chunks, requests, outbox, published, subscribers, backlog}'::text[] loop
        execute format(
            'alter table tassel.%I set (
                autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 5000,
                autovacuum_vacuum_insert_scale_factor = 0.05, autovacuum_vacuum_cost_limit = 2000,
                vacuum_truncate = false, toast.autovacuum_vacuum_scale_factor = 0.05,
                toast.autovacuum_vacuum_cost_limit = 2000, toast.vacuum_truncate = false)',
            name);
    end loop;
end $$;

-- Commits are pipelined, so a check that fails must raise: that alone stops the writes behind it.
-- The row lock holds a takeover back until this commit ends. Shared row locks jump the queue, though, and
-- could starve it; the advisory lock is fair.
create function tassel.fence(lane_name text, lane_token bigint) returns void language plpgsql as $$
begin
    perform pg_advisory_xact_lock_shared(hashtextextended('tassel lane ' || lane_name, 0));
    perform from tassel.lanes where lane = lane_name and token = lane_token for share;
    if not found then
        raise 'lane % has been taken over', lane_name using errcode = 'TS001';
    end if;
end $$;

-- Changes of ownership run one at a time, so they cannot deadlock.
create function tassel.exclude(lane_names text[]) returns void language plpgsql as $$
begin
    perform pg_advisory_xact_lock(hashtextextended('tassel changes', 0));
    perform pg_advisory_xact_lock(hashtextextended('tassel lane ' || name, 0)) from unnest(lane_names) name;
end $$;

create function tassel.expect(holds boolean, conflict text) returns void language plpgsql as $$
begin
    if not holds then
        raise '%', conflict using errcode = 'TS002';
    end if;
end $$;
